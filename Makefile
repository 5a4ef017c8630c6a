BIN := .venv/bin
PYTHON ?= python3

.PHONY: demo test quick install

demo: install
	$(BIN)/unshortcut demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

quick: install
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
