#!/usr/bin/env bash
# Prints one sha256 of all that this package is built from.
set -euo pipefail
cd "$(dirname "$0")/../.."
export LC_ALL=C

sha256sum wit/*.wit host/core/sandbox/wit/*.wit sdk/python/wit/{*.wit,deps/*.wit} \
    sdk/python/harness_sdk/*.py \
    packages/python-runtime/{package.toml,build.sh,world.wit,harness_runtime/*.py} |
    sha256sum | cut -d' ' -f1
