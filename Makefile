PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all test-platforms fuzz properties published lint docs

demo: .venv/.demo
	$(BIN)/python examples/predator_prey.py

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto -m "not slow" $(OPTIONS)

# What `test` leaves out. The second job has the cores to itself, and none of the suite's set-up.
test-all: .venv/.dev
	$(BIN)/python -m pytest -q -n auto --remainder $(OPTIONS)
	$(BIN)/python -m pytest -q --noconftest tests/corpus/workloads_with_defaults.py

# Each platform sets up its own environment in build/platforms/.
test-platforms:
	$(PYTHON) -m tests.platforms $(ON:%=--on=%) $(OPTIONS)

fuzz: .venv/.dev
	$(BIN)/python -m tests.fuzz $(COUNT:%=--count %) $(SEED:%=--seed %) $(OPTIONS)

properties: .venv/.dev
	SEARCH_SCALE=$(or $(SCALE),20) SEARCH_SEED=$(SEED) $(BIN)/python -m pytest -q -n auto \
		tests/optimizer/test_random_ir.py tests/ir/test_text_form.py

published: build/published
	PYTHONPATH=$< $(BIN)/python benchmarks/published/run.py $(OPTIONS)

build/published: benchmarks/published/requirements.txt .venv/.dev
	rm -rf $@
	$(BIN)/python -m pip install --quiet --no-deps --target $@ --requirement $<

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# From scratch, or a link into a page that has changed would not be checked again.
docs: .venv/.docs
	rm -rf build/docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs/site . build/docs
	@echo "Open build/docs/index.html"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
