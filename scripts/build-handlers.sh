#!/bin/sh
# Builds the bundled handlers into host/handlers/. With --check, writes nothing there and fails
# if a committed file differs from what its source builds.
#
# The bytes depend on the compiler and on the machine type that it runs on (x86-64 Linux for the
# committed files), but not on where the checkout or CARGO_HOME is.
set -eu

target=wasm32-unknown-unknown
handlers="generic github gitlab slack telegram discord alertmanager sentry"

case "$*" in
'') check=false ;;
--check) check=true ;;
*) echo "usage: $0 [--check]" >&2 && exit 2 ;;
esac

root=$(cd "$(dirname "$0")/.." && pwd -P)
toolchain=$("$root/scripts/guest-toolchain")

mkdir -p "${CARGO_TARGET_DIR:=$root/target/guests}"
CARGO_TARGET_DIR=$(cd "$CARGO_TARGET_DIR" && pwd -P)
export CARGO_TARGET_DIR RUSTC="$toolchain/bin/rustc"
cargo=$toolchain/bin/cargo
cd "$root/guest-examples"

# This unpacks the dependencies, whose folders must exist to be remapped below.
"$cargo" metadata --locked --format-version 1 --filter-platform "$target" >/dev/null

# Every request gets a fresh instance and pays for the pages it touches, hence the small stack.
set -- -Ctarget-feature=+simd128 \
    -Clinker=wasm-component-ld -Clinker-flavor=wasm-ld -Clink-arg=--wasi-adapter=none \
    -Clink-arg=-zstack-size=65536 \
    "--remap-path-prefix=$root=/sluice"
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    set -- "$@" "--remap-path-prefix=$registry=/crates"
done
# Unlike RUSTFLAGS, this form allows spaces in paths.
CARGO_ENCODED_RUSTFLAGS=$(IFS=$(printf '\037') && printf '%s' "$*")
export CARGO_ENCODED_RUSTFLAGS

status=0
for name in $handlers; do
    # Cargo skips LTO for a package that is also an rlib, which the native tests need it to be.
    "$cargo" rustc --quiet --locked --release --target "$target" --package "$name" --crate-type cdylib
    built=$CARGO_TARGET_DIR/$target/release/$name.wasm
    committed=$root/host/handlers/$name.wasm
    if cmp -s "$built" "$committed"; then
        continue
    elif $check; then
        echo "host/handlers/$name.wasm differs from its source: run scripts/build-handlers.sh" >&2
        status=1
    else
        cat "$built" >"$committed"
        echo "built host/handlers/$name.wasm"
    fi
done
exit $status
