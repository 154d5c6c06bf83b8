# shellcheck shell=bash disable=SC2154
publish() {
    echo "{\"dl\": \"$url/{crate}.crate\"}" >config.json
    for entry in 3/o/one 3/t/two th/re/three; do
        name=${entry##*/}
        mkdir -p "$name-1.0.0/src" "${entry%/*}"
        printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' "$name" >"$name-1.0.0/Cargo.toml"
        echo "pub const NAME: &str = \"$name\";" >"$name-1.0.0/src/lib.rs"
        tar -czf "$name.crate" "$name-1.0.0"
        sum=$(sha256sum "$name.crate" | cut -d' ' -f1)
        echo "{\"name\": \"$name\", \"vers\": \"1.0.0\", \"deps\": [], \"features\": {}, \"cksum\": \"$sum\"}" >"$entry"
    done
}
provide() { provide_from "$(rustc --print sysroot)" bin/{cargo,rustc}; }
configure() {
    mkdir ~/.cargo
    printf '[source]\ncrates-io.replace-with = "own"\nown.registry = "sparse+%s/"\n' "$url" >~/.cargo/config.toml
    printf '[registry]\ntoken = "dummy"\n' >~/.cargo/credentials.toml
}
create() { cargo init --lib --name project; }
install() { cargo build; }
add() {
    echo "$1 = '1'" >>Cargo.toml
    echo "#[test] fn uses_$1() { assert_eq!($1::NAME, \"$1\"); }" >>src/lib.rs
    cargo fetch
}
check() { cargo test --lib uses_ | grep "ok. $# passed"; }
