# make demo    compiles an example, checks it against the reference and prints its speed
# make test    runs every check
# ATTNC_MAX_CPU=x86-64-v3 make test    does so as on a CPU with AVX2 and no AVX-512
# Each first sets up .venv, which takes Python 3.11 or newer.

PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, and each would compile the same sources.
unexport PYTHONDONTWRITEBYTECODE

MAKEFLAGS += --no-print-directory

.PHONY: demo test lint test-ir test-python test-newest-transformers test-gpu

demo: .venv/has-attnc
	$(BIN)/python examples/run_mlir.py

test: lint test-ir test-python test-newest-transformers

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-ir: .venv/has-dev
	$(BIN)/cmake -B build
	$(BIN)/cmake --build build --target check-attn

test-python: .venv/has-dev
	$(BIN)/python -m pytest -n $(JOBS) --dist worksteal

# .venv has the oldest supported release of transformers.
test-newest-transformers: .venv/has-dev .venv/has-newest-transformers
	PYTHONPATH=.venv/newest-transformers $(BIN)/python -m pytest -n $(JOBS) test/integrations/test_transformers*.py

test-gpu: .venv/has-dev
	$(BIN)/python -m pytest -n $(JOBS) -m gpu

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-attnc: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv/has-newest-transformers: Makefile | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --upgrade --target .venv/newest-transformers 'transformers==5.27.*'
	touch $@
