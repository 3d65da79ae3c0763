NAME ?= @@name@@
WIT ?= wit
SAMPLES ?= samples/*.json
SLUICE ?= sluice
# Point several projects at one folder to build the generator only once.
TOOLS ?= .tools
WIT_BINDGEN_VERSION := 0.63.0
WIT_BINDGEN := $(TOOLS)/wit-bindgen-$(WIT_BINDGEN_VERSION)/bin/wit-bindgen
JSMN ?= /usr/include/jsmn.h
CLANG ?= clang
# The linker that makes components comes with Rust and with the WASI SDK.
COMPONENT_LD ?= $(shell rustc --print target-libdir)/../bin/wasm-component-ld
CFLAGS += -O2 -Wall -Werror -D_GNU_SOURCE -Ibuild

$(NAME).wasm: $(wildcard *.c *.h) build/wit.c build/jsmn.h
	$(CLANG) --target=wasm32-wasi -mexec-model=reactor $(CFLAGS) -fuse-ld=$(COMPONENT_LD) -s \
		$(filter %.c,$^) build/wit_component_type.o -o $@

build/wit.c: $(WIT)/handler.wit $(WIT_BINDGEN)
	$(WIT_BINDGEN) c $(WIT) --out-dir build --rename-world wit \
		--rename sluice:channel/handler@0.1.0=sluice

# Copied, because the other headers in its folder are not for WebAssembly.
build/jsmn.h: $(JSMN)
	mkdir -p build
	cp $< $@

$(WIT_BINDGEN):
	cargo install wit-bindgen-cli@$(WIT_BINDGEN_VERSION) --locked --debug \
		--no-default-features --features c,go --root $(dir $(@D))

test: $(NAME).wasm
	$(SLUICE) handler test $< $(SAMPLES)

.PHONY: test
