#!/usr/bin/env bash
# Builds tests/guests/hostile.wasm, which is committed so that the tests need no wasm toolchain.
# With --check it fails if the committed file differs from a fresh build.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
committed=$root/tests/guests/hostile.wasm
toolchain=$("$root/scripts/guest-toolchain")
export PATH=$toolchain/bin:$PATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target/kit}

cd "$root/tests/guests/hostile"
cargo fetch --locked --quiet
# Panic messages hold source paths, which differ from machine to machine.
RUSTFLAGS="-C linker=wasm-component-ld -C linker-flavor=wasm-ld -C link-arg=--wasi-adapter=none"
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    RUSTFLAGS+=" --remap-path-prefix=$registry=crates"
done
export RUSTFLAGS
cargo build --locked --release --target wasm32-unknown-unknown
built=$CARGO_TARGET_DIR/wasm32-unknown-unknown/release/hostile.wasm

if [[ ${1:-} != --check ]]; then
    install -m 644 "$built" "$committed"
elif ! cmp -s "$built" "$committed"; then
    echo "tests/guests/hostile.wasm is stale: run scripts/build-test-guests.sh" >&2
    exit 1
fi
