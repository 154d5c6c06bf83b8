# shellcheck shell=bash
# Installs cargo-zigbuild and zig into the cache folder, and puts `cargo-zigbuild` on PATH. Zig
# compiles the dependencies' C code for any target, and links against a glibc of our choice.

zigbuild_version=0.24.1
zig_version=0.17.1

/usr/bin/python3 -c 'import ensurepip' 2>/dev/null || scripts/install-apt-packages python3-venv
scripts/install-python-tool cargo-zigbuild "$zigbuild_version"
zig_tools=${XDG_CACHE_HOME:-$HOME/.cache}/harness-ci/cargo-zigbuild-$zigbuild_version/bin
# cargo-zigbuild brings the newest zig with it.
if [ "$("$zig_tools/python" -m ziglang version)" != "$zig_version" ]; then
    "$zig_tools/pip" install --quiet "ziglang==$zig_version"
fi
export CARGO_ZIGBUILD_PYTHON_PATH=$zig_tools/python
export PATH=${XDG_CACHE_HOME:-$HOME/.cache}/harness-ci/bin:$PATH
