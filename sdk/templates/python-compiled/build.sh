#!/bin/sh
# Builds component.wasm. `harness build` runs this in the package's folder.
set -eu

missing() {
    printf '%s is missing. Install it with:\n    %s\n' "$1" "$2" >&2
    exit 1
}

# What is installed in the package's own environment can be imported by its tools.
if [ -d .venv ]; then
    export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"
fi
command -v componentize-py >/dev/null ||
    missing componentize-py "pip install componentize-py==0.25.1
or, where pip may not change the system's Python:
    pipx install componentize-py==0.25.1"

# Its own backtrace would bury the traceback of a mistake in tools.py.
RUST_BACKTRACE=0 componentize-py --quiet \
    --wit-path wit --wit-path sdk/python/wit --world harness:python-sdk/python-package \
    componentize --python-path sdk/python --python-path . --output component.wasm.new harness_entry
mv component.wasm.new component.wasm
