NAME ?= @@name@@
SAMPLES ?= samples/*.json
SLUICE ?= sluice
CARGO_TARGET_DIR ?= target

# With rustup the handler gets WASI, and so a clock and a log. Other compilers often have only the
# bare target, which needs to be told to link a component.
ifneq ($(findstring $(shell rustc --print sysroot),$(shell rustup which rustc 2>/dev/null)),)
TARGET := wasm32-wasip2
ADD_TARGET := rustup target list --installed | grep -qx $(TARGET) || rustup target add $(TARGET)
else
TARGET := wasm32-unknown-unknown
export RUSTFLAGS += -C linker=wasm-component-ld -C linker-flavor=wasm-ld -C link-arg=--wasi-adapter=none
endif

$(NAME).wasm: Cargo.toml $(shell find src sluice-guest/src -name '*.rs')
	@$(ADD_TARGET)
	cargo build --release --target $(TARGET) --target-dir $(CARGO_TARGET_DIR)
	cp $(CARGO_TARGET_DIR)/$(TARGET)/release/@@name_snake@@.wasm $@

test: $(NAME).wasm
	$(SLUICE) handler test $< $(SAMPLES)

.PHONY: test
