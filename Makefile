PYTHON ?= python3
BIN := .venv/bin
TORCH := $(shell grep -o 'torch==[0-9.]*' pyproject.toml)
READY := .venv/installed

.PHONY: setup demo test lint verify bench class clean-root

setup: $(READY)

# On Linux, PyPI's torch is a CUDA build of several GB. A wheel that pip has locally comes first.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	[ "$$(uname)" != Linux ] || $(BIN)/pip install -q --no-deps --no-index $(TORCH) 2>/dev/null \
		|| $(BIN)/pip install -q --no-deps --index-url https://download.pytorch.org/whl/cpu $(TORCH)
	$(BIN)/pip install -q --disable-pip-version-check -e '.[assignments,dask,dev]'
	touch $@

demo: $(READY)
	$(BIN)/mlgrade grade pytorch solution/pytorch --stand-in
	$(BIN)/mlgrade grade pytorch stencil/pytorch --stand-in
	$(BIN)/mlgrade grade pytorch autograder/suites/pytorch/wrong/no_zero_grad --stand-in

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy autograder/mlgrade

test: lint
	$(BIN)/pytest -n 2 -q --durations=5
