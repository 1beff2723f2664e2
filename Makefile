PYTHON ?= python3
PROFILE ?= demo
# The demo's models are too small to keep two cores busy one at a time.
JOBS ?= $(if $(filter demo frozen,$(PROFILE)),2,1)
BIN := .venv/bin
NEWEST := .venv/newest
PYTEST := pytest --numprocesses 2 --dist loadfile

.PHONY: run test quick test-newest install lab html

run: install
	$(BIN)/etre run params/$(PROFILE).yml --jobs $(JOBS) --kernels $(JOBS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/$(PYTEST)

# For use while editing: no mypy, and no test that is marked as slow or needs a real corpus.
quick: install
	$(BIN)/ruff check .
	ETRE_MIRROR= $(BIN)/$(PYTEST) -q -m "not slow"

# A plain install takes the newest transformers and peft, and not those of constraints.txt.
test-newest:
	test -x $(NEWEST)/bin/pip || $(PYTHON) -m venv $(NEWEST)
	grep -Ev '^(transformers|peft)==' constraints.txt > $(NEWEST)/constraints.txt
	$(NEWEST)/bin/pip install --constraint $(NEWEST)/constraints.txt --upgrade transformers peft --editable ".[dev]"
	$(NEWEST)/bin/$(PYTEST)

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
