NAME ?= @@name@@
WIT ?= wit
SAMPLES ?= samples/*.json
SLUICE ?= sluice
REQUIREMENTS ?= requirements.txt
COMPONENTIZE := VIRTUAL_ENV=.venv .venv/bin/componentize-py -d $(WIT) -w channel-handler

$(NAME).wasm: $(wildcard *.py) build/wit_world
	$(COMPONENTIZE) componentize app -o $@

# For editors and type checkers: the component gets its own copy.
build/wit_world: $(WIT)/handler.wit .venv/bin/componentize-py
	rm -rf build
	$(COMPONENTIZE) bindings build

.venv/bin/componentize-py: $(REQUIREMENTS)
	python3 -m venv .venv
	.venv/bin/pip install --quiet -r $<
	@touch $@

test: $(NAME).wasm
	$(SLUICE) handler test $< $(SAMPLES)

.PHONY: test
