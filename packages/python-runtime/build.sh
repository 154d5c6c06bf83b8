#!/usr/bin/env bash
# Builds python-runtime.wasm. It holds an image of a started CPython, which differs from build to
# build, so a digest of the source goes at its end, as a custom section.
set -euo pipefail
cd "$(dirname "$0")"
cache=${XDG_CACHE_HOME:-$HOME/.cache}/harness-ci

../../scripts/install-python-tool componentize-py 0.25.1
# The image can import whatever this environment has, so it has the time zones and nothing else.
VIRTUAL_ENV=$(mktemp -d)
export VIRTUAL_ENV
trap 'rm -rf "$VIRTUAL_ENV"' EXIT
"$cache/componentize-py-0.25.1/bin/pip" install --quiet --no-compile \
    --target "$VIRTUAL_ENV/lib/site-packages" tzdata==2026.6

"$cache/bin/componentize-py" --quiet --world harness:python-runtime/python-runtime \
    --wit-path ../../wit --wit-path ../../sdk/python/wit --wit-path ../../host/core/sandbox/wit \
    --wit-path world.wit \
    componentize --python-path ../../sdk/python --python-path . --output ".$$.wasm" harness_runtime
# Section 0, of 78 bytes: a name of 13, and 64 digits.
printf '\0\x4e\x0dsource-sha256%s' "$(./source-digest.sh)" >>".$$.wasm"
mv ".$$.wasm" python-runtime.wasm
