# Every target sets itself up, in .venv and .cache. It needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
UV := .cache/uv/bin/uv
INSTALL := $(UV) pip install --quiet --python $(BIN)/python

.PHONY: demo test lint

demo: .venv/has-demo
	@$(BIN)/thinkmeter demo $(ARGS)

test: .venv/has-all
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 $(ARGS)

lint: .venv/has-all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/has-demo: pyproject.toml | $(UV) $(BIN)/python
	$(INSTALL) --compile-bytecode --editable '.[demo]'
	@touch $@

.venv/has-all: pyproject.toml | $(UV) $(BIN)/python
	$(INSTALL) --compile-bytecode --editable '.[all]' --group test --group lint
	@touch $@ .venv/has-demo

$(BIN)/python: | $(UV)
	$(PYTHON) -m venv --without-pip .venv

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .cache/uv
	.cache/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
