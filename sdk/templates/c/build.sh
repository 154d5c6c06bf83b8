#!/bin/sh
# Builds component.wasm. `harness build` runs this in the package's folder.
set -eu

CFLAGS="-O2 -Wall -Wextra" sh sdk/c/compile.sh component.wasm.new ./*.c
mv component.wasm.new component.wasm
