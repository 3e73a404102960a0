PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# On Linux, PyPI's torch brings gigabytes of CUDA. Set TORCH_SOURCE= (empty) to take that build.
TORCH_SOURCE ?= $(if $(PIP_FIND_LINKS),,--extra-index-url https://download.pytorch.org/whl/cpu)

.PHONY: install demo test lint bench protos

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps $(TORCH_SOURCE) --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/gridward compile
	touch $@

demo: install
	$(BIN)/gridward demo --folder build/demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/protos.py check

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

bench: install
	$(BIN)/python -m tests.benchmarks $(ONLY)

protos: install
	$(BIN)/python scripts/protos.py generate
