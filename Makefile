PYTHON ?= python3
BIN := .venv/bin
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

.PHONY: run test quick lint check-python

run: .venv/installed
	$(BIN)/survcore

test: .venv/installed-dev
	$(BIN)/pytest

quick: .venv/installed-dev
	$(BIN)/pytest -q -n 2 -m "not slow" --ignore tests/browser

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# A .venv that is missing, broken or made by too old a Python is made again, and so installed again.
.venv/pyvenv.cfg: check-python
	@$(BIN)/python $(NEW_ENOUGH) 2>/dev/null || { \
		$(PYTHON) $(NEW_ENOUGH) || { echo "Survcore needs Python 3.11 or later. Name one: make run PYTHON=python3.12"; exit 1; }; \
		$(PYTHON) -m venv --clear .venv; }

.venv/installed: pyproject.toml requirements.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/installed
