NAME ?= @@name@@
WIT ?= wit
SAMPLES ?= samples/*.json
SLUICE ?= sluice
BIN := node_modules/.bin

$(NAME).wasm: $(shell find src -name '*.ts') build/wit.d.ts
	$(BIN)/tsc
	$(BIN)/jco componentize src/handler.ts --wit $(WIT) --out $@

build/wit.d.ts: $(WIT)/handler.wit $(BIN)/jco
	$(BIN)/jco guest-types $(WIT) --quiet --out-dir build

$(BIN)/jco: package.json
	npm install --no-audit --no-fund
	@touch $@

test: $(NAME).wasm
	$(SLUICE) handler test $< $(SAMPLES)

.PHONY: test
