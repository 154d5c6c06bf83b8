#!/bin/sh
# Builds component.wasm. `harness build` runs this in the package's folder.
set -eu

missing() {
    printf '%s is missing. Install it with:\n    %s\n' "$1" "$2" >&2
    exit 1
}

command -v node >/dev/null || missing node "sudo apt install nodejs npm"
command -v npm >/dev/null || missing npm "sudo apt install npm"
npm ls --prefix . --include dev >/dev/null 2>&1 ||
    npm install --prefix . --include dev --no-audit --no-fund

# The engine finds no npm package by itself, so it gets one bundle.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
node_modules/.bin/esbuild sdk/js/entry.js --bundle --format=esm --log-level=warning \
    --external:'harness:*' --outfile="$work/bundle.js"
node_modules/.bin/jco componentize "$work/bundle.js" --wit wit --world-name tool-package \
    --disable fetch-event --out component.wasm.new
mv component.wasm.new component.wasm
