# shellcheck shell=bash disable=SC2034
# Cargo's arguments for each group of crates. The host and the guests are never built in one command:
# cargo would merge their dependencies' features, and rebuild most of what `cargo run` has built.

# These have unit tests, which run natively.
guests_with_tests=(harness-sdk harness-sdk-macros ocr office page page-ranges pdf researchharness terminal workspace)
# These are only ever compiled to WebAssembly.
other_guests=(bare browser probe web)

guest_crates_with_tests=("${guests_with_tests[@]/#/--package=}")
host_crates=(--workspace "${guests_with_tests[@]/#/--exclude=}" "${other_guests[@]/#/--exclude=}")
