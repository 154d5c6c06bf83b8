#!/bin/sh
# Builds component.wasm. `harness build` runs this in the package's folder.
set -eu

missing() {
    printf '%s is missing. Install it with:\n    %s\n' "$1" "$2" >&2
    exit 1
}

command -v cargo >/dev/null ||
    missing cargo "curl --proto '=https' -sSf https://sh.rustup.rs | sh"
libraries=$(rustc --print target-libdir --target wasm32-wasip2)
[ -d "$libraries" ] || missing "Rust's wasm32-wasip2 target" "rustup target add wasm32-wasip2"

# In a shared target folder, Cargo would take another package's crate of this name for this one.
cargo build --release --target wasm32-wasip2 --target-dir target
cp target/wasm32-wasip2/release/component.wasm component.wasm.new
mv component.wasm.new component.wasm
