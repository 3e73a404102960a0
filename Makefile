PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# On Linux, PyPI's torch brings gigabytes of CUDA. Set TORCH_SOURCE= (empty) to take that build.
CPU_TORCH ?= --extra-index-url https://download.pytorch.org/whl/cpu
TORCH_SOURCE ?= $(if $(PIP_FIND_LINKS),,$(CPU_TORCH))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
IMAGE ?= gridward
BUILD_IMAGE = docker build --file infra/Dockerfile $(BUILD_OPTIONS)

.PHONY: install demo test lint pytest bench chaos protos check-infra image image-cuda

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

test: lint pytest

pytest: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

bench: install
	$(BIN)/python -m tests.benchmarks $(ONLY)

chaos: install
	$(BIN)/python -m tests.system.chaos --rounds 50

protos: install
	$(BIN)/python scripts/protos.py generate

# `test` runs these too, but skips any whose tool is missing.
check-infra: install
	GRIDWARD_TEST_REQUIRE_TOOLS=1 $(BIN)/pytest tests/infra

image:
	$(BUILD_IMAGE) --build-arg TORCH_SOURCE="$(CPU_TORCH)" --tag $(IMAGE):$(VERSION) .

image-cuda:
	$(BUILD_IMAGE) --build-arg VARIANT=cuda --tag $(IMAGE)-cuda:$(VERSION) .
