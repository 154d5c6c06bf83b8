#!/bin/sh
# usage: [CFLAGS=FLAGS] compile.sh OUTPUT SOURCE...
#
# Compiles a package's sources and the SDK to a component. Runs in the package's folder.
set -eu
output=$1
shift

missing() {
    printf '%s is missing. Install it with:\n    %s\n' "$1" "$2" >&2
    exit 1
}

wasi_clang() { clang --target=wasm32-wasi "$@"; }

command -v clang >/dev/null || missing clang "sudo apt install clang"
wasm_ld=$(wasi_clang -print-prog-name=wasm-ld)
command -v "$wasm_ld" >/dev/null || missing lld "sudo apt install lld"
[ -f "$(wasi_clang -print-file-name=libc.a)" ] || missing wasi-libc "sudo apt install wasi-libc"
[ -f "$(wasi_clang -print-libgcc-file-name)" ] ||
    missing "clang's wasm32 runtime" "sudo apt install libclang-rt-dev-wasm32"

# Rust ships this linker, but not on PATH.
if libraries=$(rustc --print target-libdir 2>/dev/null); then PATH=$PATH:${libraries%/*}/bin; fi
command -v wasm-component-ld >/dev/null ||
    missing wasm-component-ld "curl --proto '=https' -sSf https://sh.rustup.rs | sh
which installs Rust and this linker with it; or, if you have cargo:
    cargo install wasm-component-ld"

objects=$(mktemp -d)
trap 'rm -rf "$objects"' EXIT
# Compiled apart from the link: an optimising clang hands what it links to any wasm-opt on PATH,
# which cannot read a component.
count=0
for source in "$@" sdk/c/*.c; do
    count=$((count + 1))
    # shellcheck disable=SC2086 # CFLAGS holds several words.
    wasi_clang ${CFLAGS:-} -I sdk/c -c "$source" -o "$objects/$count.o"
done
# The stack comes first in memory, so that an overflow traps and overwrites nothing.
wasi_clang -mexec-model=reactor -fuse-ld="$(command -v wasm-component-ld)" \
    -Xlinker --wasm-ld-path -Xlinker "$(command -v "$wasm_ld")" \
    -Wl,--component-type,wit,--wasi-adapter,reactor \
    -Wl,--stack-first,-z,stack-size=1048576,--strip-debug \
    "$objects"/*.o -o "$output"
