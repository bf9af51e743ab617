PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal -rsfE --no-fold-skipped
# An editable install has no bytecode, and under PYTHONDONTWRITEBYTECODE it would never get any.
BYTECODE := $(BIN)/python -m compileall -q solver games

.PHONY: demo test test-slow test-newest lint docs bench

demo: .venv/installed
	$(BIN)/perfectplay solve duel n=4

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

# The tests that `make test` leaves out, and the property tests again with more examples.
test-slow: .venv/installed-dev
	HYPOTHESIS_PROFILE=$${HYPOTHESIS_PROFILE:-full} $(PYTEST) -m "slow or hypothesis"

# The compiler and the checks of rules read Python's syntax and bytecode, and stores must open on every Python.
# This needs micromamba.
test-newest: .venv-newest/installed
	.venv-newest/bin/python -m pytest -q -n auto tests/compiler tests/statespace tests/rules tests/store \
		--ignore tests/store/layers --ignore tests/store/verification/test_opening.py \
		--ignore tests/store/verification/test_random_edits.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site: open build/docs/index.html. It is built afresh, so that every warning shows, and any is an error.
docs: .venv/installed-docs
	rm -rf build/docs build/doctrees docs/reference/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --doctree-dir build/doctrees docs build/docs

# For example: make bench ARGS="large --runs 1". The suites are listed in docs/performance.md.
bench: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	$(BYTECODE)
	touch $@

.venv/installed-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[docs]"
	touch $@ .venv/installed

.venv/installed-dev: pyproject.toml $(wildcard plugins/*/pyproject.toml) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]" -e plugins/example -e plugins/openspiel
	$(BYTECODE)
	touch $@ .venv/installed .venv/installed-docs

.venv-newest/installed: pyproject.toml
	micromamba create -q -y -p $(CURDIR)/.venv-newest -c conda-forge python pip
	.venv-newest/bin/python -m pip install -q -e ".[frames]" hypothesis pytest pytest-xdist
	touch $@
