PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadgroup

.PHONY: run test test-fast test-end-to-end notebooks check-notebooks manual figures wheel bench clean

run: $(VENV)/installed
	$(BIN)/playjax run 1 --out results/model-1

test: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) -m "not end_to_end"

test-fast: $(VENV)/installed-dev
	$(PYTEST) -m "not slow and not end_to_end" $(PYTEST_OPTIONS)

test-end-to-end: $(VENV)/installed-dev $(VENV)/installed-gymnax
	$(PYTEST) --dist=loadfile -m end_to_end

notebooks: $(VENV)/installed-notebooks
	$(BIN)/jupyter lab notebooks

check-notebooks: $(VENV)/installed-notebooks
	ls -r notebooks/*.ipynb | xargs -n 1 -P 2 $(BIN)/jupyter execute --timeout=900

manual: $(VENV)/installed-docs
	$(BIN)/mkdocs build --strict

figures: $(VENV)/installed
	MPLBACKEND=agg $(BIN)/python docs/figures.py

# As a user would meet it: installed, and away from the source.
wheel: $(VENV)/installed
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	rm -rf build/wheel
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-index \
		--find-links dist --target build/wheel playjax
	cd build/wheel && test -f playjax/py.typed && ../../$(BIN)/python -m playjax run patch_selection

bench: $(VENV)/installed-bench
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/arrays.py
	$(BIN)/python benchmarks/questions.py

clean:
	rm -rf $(VENV) .mypy_cache .pytest_cache .ruff_cache build dist site

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "playjax needs Python 3.11 or newer. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $(VENV)/installed $@
