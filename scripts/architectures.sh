# shellcheck shell=bash disable=SC2034
# What scripts/release and scripts/check-release both know of the released architectures.

glibc=2.28
version=$(sed -n 's/^__version__.*"\(.*\)"$/\1/p' integrations/python/harness/_version.py)

archive_name() { echo "harness-$version-$1-unknown-linux-gnu"; }
wheel_path() { echo "dist/harness-$version-py3-none-manylinux_${glibc/./_}_$1.whl"; }
is_native() { [ "$1" = "$(uname -m)" ]; }

# Sets `architectures` to the arguments, or to all if there are none.
choose_architectures() {
    local architecture
    [ "$#" -gt 0 ] || set -- x86_64 aarch64
    for architecture in "$@"; do
        if [[ $architecture != x86_64 && $architecture != aarch64 ]]; then
            echo "There is no release for '$architecture'. Name x86_64 or aarch64, or nothing for both." >&2
            exit 2
        fi
    done
    architectures=("$@")
}

# Sets `emulator` to the command that runs an architecture's programs here, and installs that. It is
# empty for this machine's own architecture.
prepare_emulator() {
    emulator=()
    if is_native "$1"; then return; fi
    local libraries=/usr/$1-linux-gnu debian_name=arm64
    [ "$1" = aarch64 ] || debian_name=amd64
    scripts/install-apt-packages "qemu-$1=qemu-user" "$libraries/lib/libc.so.6=libc6-$debian_name-cross"
    emulator=("$(command -v "qemu-$1")" -L "$libraries")
}
