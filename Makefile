PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-long examples database presets figures lint format

demo: .venv/installed
	@$(BIN)/python scripts/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto -m "not long"

test-long: .venv/installed-dev
	$(BIN)/pytest -n auto -m long

examples: .venv/installed-dev
	scripts/examples

database: .venv/installed-dev
	scripts/database

presets: .venv/installed-dev
	scripts/presets

figures: .venv/installed-dev .examples/installed-sdk
	$(BIN)/python benchmarks/figures.py $(PARTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.examples/installed-sdk: examples/openai-agents/requirements.txt
	$(PYTHON) -m venv .examples/venv
	.examples/venv/bin/python -m pip install --quiet -r $<
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
