# Each target sets up what it needs in $(VENV), at the versions in requirements.lock.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test lint parity bench lock

demo: $(VENV)/.base
	$(BIN)/dhd demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

parity: $(VENV)/.torch
	$(BIN)/pytest -n 2 -m parity

bench: $(VENV)/.torch
	$(BIN)/python -m benchmarks $(CASES)

lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-strip-markers \
		--no-annotate --no-header --output-file requirements.lock pyproject.toml

$(VENV)/.base: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) '.[dev]'
	touch $@

$(VENV)/.torch: $(VENV)/.dev
	$(INSTALL) '.[torch]'
	touch $@
