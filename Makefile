PYTHON ?= python3
PROFILE ?= demo
# The demo's models are too small to keep two cores busy one at a time.
JOBS ?= $(if $(filter demo frozen,$(PROFILE)),2,1)
BIN := .venv/bin

.PHONY: run test install lab html

run: install
	$(BIN)/etre run params/$(PROFILE).yml --jobs $(JOBS) --kernels $(JOBS)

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
