PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint test-real docs verdicts branches

run: .venv/installed
	$(BIN)/vllm-watchdog $(if $(URL),run $(URL),demo)

test: .venv/installed-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the programs that .ci/install-parts installs.
test-real: .venv/installed-real
	$(BIN)/pytest --verbose --durations 5 tests/real

branches: .venv/installed-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --cov watchdog/detection --cov-branch \
	  --cov-report term-missing:skip-covered

verdicts: .venv/installed-dev
	$(BIN)/python -m tests.detection.verdicts

docs: .venv/installed-dev
	$(BIN)/python -m tests.reference

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,$*]'
	@touch $@ .venv/installed
