PYTHON ?= python3
PROFILE ?= demo
BIN := .venv/bin

.PHONY: run test install lab html

run: install
	$(BIN)/etre run params/$(PROFILE).yml

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

html: PROFILE := cpu
html: install
	$(BIN)/etre html results/$(PROFILE)

lab: install
	$(BIN)/jupyter lab --FileContentsManager.preferred_dir=notebooks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
