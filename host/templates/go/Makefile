NAME ?= @@name@@
WIT ?= wit
SAMPLES ?= samples/*.json
SLUICE ?= sluice
# Point several projects at one folder to build the generator only once.
TOOLS ?= .tools
WIT_BINDGEN_VERSION := 0.63.0
WIT_BINDGEN := $(TOOLS)/wit-bindgen-$(WIT_BINDGEN_VERSION)/bin/wit-bindgen
JCO ?= npx --yes @bytecodealliance/jco@1.42.0
CARGO_HOME ?= $(HOME)/.cargo

$(NAME).wasm: $(wildcard *.go) go.mod build/main.go build/pkg/go.mod
	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -buildvcs=false -trimpath \
		-ldflags='-s -checklinkname=0' -o build/core.wasm ./build
	$(JCO) embed build/core.wasm --wit $(WIT) --output build/typed.wasm
	$(JCO) new build/typed.wasm --wasi-reactor --output $@

# The generated exports become the main package, and call the package in this folder. The collector
# is off, because a collection that starts while the host copies arguments in is a crash.
build/main.go: $(WIT)/handler.wit $(WIT_BINDGEN)
	$(WIT_BINDGEN) go $(WIT) --quiet --pkg-name handler/build --out-dir build
	sed -e 's/^package .*/package main/' -e 's|"handler/build/exports/\(.*\)"|\1 "handler"|' \
		build/exports/wit_exports/wit_exports.go > $@
	printf 'package main\nimport "runtime/debug"\nfunc init() { debug.SetGCPercent(-1) }\nfunc main() {}\n' \
		> build/init.go
	rm -r build/exports

# The generator's crate holds the runtime that its output needs. A handler is not async, and
# without those parts the types also build natively, for `go test`.
build/pkg/go.mod: $(WIT_BINDGEN)
	cargo info --quiet wit-bindgen-go@$(WIT_BINDGEN_VERSION) > /dev/null
	mkdir -p $(@D)
	cp -R $(CARGO_HOME)/registry/src/*/wit-bindgen-go-$(WIT_BINDGEN_VERSION)/src/pkg/wit $(@D)
	cd $(@D)/wit && rm -r async types/future.go types/stream.go
	printf 'module go.bytecodealliance.org/pkg\n\ngo 1.25\n' > $@

$(WIT_BINDGEN):
	cargo install wit-bindgen-cli@$(WIT_BINDGEN_VERSION) --locked --debug \
		--no-default-features --features c,go --root $(dir $(@D))

test: $(NAME).wasm
	$(SLUICE) handler test $< $(SAMPLES)

.PHONY: test
