# Each target does its own set-up. Pass flags with ARGS, as in: make run ARGS="--next-hop smtp://127.0.0.1:10026"
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: run demo test lint bench accuracy redis clean

run: $(VENV)/.run redis
	@exec $(BIN)/spamd serve $(ARGS)

demo: $(VENV)/.run redis
	@exec $(BIN)/spamd demo $(ARGS)

test: $(VENV)/.develop redis
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: $(VENV)/.develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.develop redis
	$(BIN)/python -m bench.speed $(ARGS)

accuracy: $(VENV)/.develop redis
	$(BIN)/python -m bench.accuracy $(ARGS)

redis: $(VENV)/.run
	@$(BIN)/python -m spamd.store.program

$(VENV)/.run: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("spamd needs Python 3.11 or later; name one, as in: make PYTHON=python3.11")'
	@echo "Setting up $(VENV)" >&2
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) .
	@$(BIN)/python -m compileall -q spamd
	@touch $@

$(VENV)/.develop: $(VENV)/.run
	@echo "Adding the test and lint tools to $(VENV)" >&2
	@$(INSTALL) '.[test,lint]'
	@touch $@

clean:
	rm -rf $(VENV) build dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
