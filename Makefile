GUESTS = CARGO_TARGET_DIR=$(CURDIR)/target/guests cargo

.PHONY: demo test lint soak bench handlers

demo:
	cargo build --locked --bin sluice --example demo
	target/debug/examples/demo

test:
	cargo test --locked
	$(GUESTS) test --locked --manifest-path guest-sdk/Cargo.toml
	$(GUESTS) test --locked --manifest-path guest-examples/Cargo.toml

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	for guests in guest-sdk guest-examples; do \
	  $(GUESTS) fmt --all --check --manifest-path $$guests/Cargo.toml && \
	  $(GUESTS) clippy --locked --all-targets --manifest-path $$guests/Cargo.toml -- -D warnings || exit 1; \
	done

soak:
	cargo test --locked --test blackbox soak -- --ignored --nocapture

# ONLY=throughput,latency picks sections; see docs/performance.md.
bench:
	bench/setup
	cargo bench --locked --bench peers -- $(ONLY)

handlers:
	scripts/build-handlers.sh
