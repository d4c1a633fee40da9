PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-slow lint pins

run: .venv/.installed
	$(BIN)/clinsec-tui replay run_017.jsonl

test: lint
	$(PYTEST) -m "not slow"

# These start the program hundreds of times, and PYTHONDONTWRITEBYTECODE would have it compiled each time.
test-slow: .venv/.installed-dev
	$(BIN)/python -m compileall -q tui engine trajectories sps_reference
	$(PYTEST) -m slow

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Run it after changing the dependencies in pyproject.toml. It keeps the pins that are there.
# xgboost stays at 3.2 on every Python: 3.4 bins features differently, and so trains other variants.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv (about a minute, once)"
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the test tools (about a minute, once)"
	$(INSTALL) --editable '.[all,dev]'
	@touch $@ .venv/.installed
