#!/bin/sh
# Builds command.wasm. `harness build` runs this in the package's folder.
set -eu

if ! go tool dist list 2>/dev/null | grep -q '^wasip1/'; then
    printf '%s is missing. Install it with:\n    %s\n' "Go 1.21 or later" \
        "the steps at https://go.dev/doc/install" >&2
    exit 1
fi

# These flags keep this machine's paths and the repository's state out of the result.
GOWORK=off GOOS=wasip1 GOARCH=wasm go build -trimpath -buildvcs=false -ldflags=-s -o command.wasm.new .
mv command.wasm.new command.wasm
