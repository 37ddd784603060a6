PYTHON ?= python3
BIN := .venv/bin
LOCK := requirements.lock
TORCH := $(shell grep '^torch==' $(LOCK))
EVERYTHING := -e '.[assignments,staff,dask,review,dev]'
READY := .venv/installed
PEERS := build/peers
NAMES := $(notdir $(wildcard autograder/suites/*))
ON_OLDEST ?= judge evidence blame feedback rules wire loading notebooks student releases batch lms data
NEEDS_MORE := numba or OpenCV or fork_can_train or digits_reference or subtests or real_training_loops
# Set DATA= to use the real data in place of the stand-ins.
DATA ?= --stand-in

# On Linux, PyPI's torch is a CUDA build of several GB. A wheel that pip has locally comes first.
cpu_torch = [ "$$(uname)" != Linux ] || $(1)/pip install -q --no-deps --no-index $(TORCH) 2>/dev/null \
	|| $(1)/pip install -q --no-deps --index-url https://download.pytorch.org/whl/cpu $(TORCH)

.PHONY: setup lock oldest platforms windows demo lint test pytest slow verify mutants fresh clean-root class browser imported bench

setup: $(READY)

$(READY): pyproject.toml $(LOCK)
	$(PYTHON) -m venv .venv
	$(call cpu_torch,$(BIN))
	$(BIN)/pip install -q --disable-pip-version-check -c $(LOCK) $(EVERYTHING)
	touch $@

# Writes down what .venv has. To move to a newer version of a package, install it there first.
lock:
	$(BIN)/pip install -q --disable-pip-version-check $(EVERYTHING)
	$(BIN)/python tools/pins.py lock > $(LOCK).new && mv $(LOCK).new $(LOCK)

demo: $(READY)
	$(BIN)/mlgrade grade pytorch solution/pytorch --stand-in
	$(BIN)/mlgrade grade pytorch stencil/pytorch --stand-in
	$(BIN)/mlgrade grade pytorch autograder/suites/pytorch/wrong/no_zero_grad --stand-in

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy autograder/mlgrade

test: $(READY)
	$(MAKE) -j 2 lint pytest

# Compiled first: where Python may not write bytecode, each command that a test starts would compile it again.
pytest: $(READY)
	$(BIN)/python -m compileall -q autograder/mlgrade
	$(BIN)/pytest -n 2 -q --durations=5 -m 'not slow'

# The targets below are too long for CI; docs/architecture.md says what each one shows.
slow: $(READY)
	$(BIN)/pytest -n 2 -q -m slow

verify: $(READY)
	for name in $(NAMES); do $(BIN)/mlgrade verify $$name $(DATA) || exit; done

mutants: $(READY)
	for name in $(NAMES); do $(BIN)/mlgrade verify $$name --mutants $(DATA) || exit; done

fresh: $(READY)
	FRESH_INSTALL=1 $(BIN)/pytest -q --timeout=1800 autograder/tests/test_assignments.py autograder/tests/test_guide.py

# The harness, and a notebook's kernel, on the lowest versions that pyproject.toml allows.
oldest: $(READY)
	$(PYTHON) -m venv --clear build/oldest
	$(BIN)/python tools/pins.py oldest > build/oldest/pins.txt
	build/oldest/bin/pip install -q --disable-pip-version-check --only-binary=:all: -r build/oldest/pins.txt -e .
	build/oldest/bin/pytest -q -k 'not ($(NEEDS_MORE))' $(patsubst %,autograder/tests/test_%.py,$(ON_OLDEST))
	FRESH_INSTALL=1 $(BIN)/pytest -q --timeout=1800 autograder/tests/test_kernel.py

# Whether each assignment's packages can be installed on each system and Python. Installs nothing.
platforms: $(READY)
	$(PYTHON) -m venv build/uv && build/uv/bin/pip install -q --disable-pip-version-check uv
	$(BIN)/python tools/check_platforms.py build/uv/bin/uv $(NAMES)

# Needs wine and micromamba.
windows: $(READY)
	tools/windows/run.sh build/windows

clean-root: $(READY)
	$(BIN)/mlgrade verify pytorch solution $(DATA)
	$(BIN)/mlgrade package pytorch $(DATA)
	tools/clean_root.sh dist/pytorch-autograder.zip solution/pytorch

class: $(READY)
	$(BIN)/python tools/check_class.py

# Needs chromium or Chrome on the PATH.
browser: $(READY)
	$(BIN)/pytest -q --timeout=1800 autograder/tests/browser_review.py

$(PEERS)/installed: tools/bench/peers.txt $(READY)
	$(PYTHON) -m venv $(PEERS)
	$(call cpu_torch,$(PEERS)/bin)
	$(BIN)/pip freeze | grep -iE '^(numpy|scipy|scikit-learn|matplotlib|pandas)==' > $(PEERS)/same.txt
	$(PEERS)/bin/pip install -q --disable-pip-version-check -r $< -r $(PEERS)/same.txt $(TORCH)
	touch $@

# Imported assignments against the real tools, on the same submissions.
imported: $(PEERS)/installed
	$(BIN)/python tools/imported/compare.py $(TOOLS)

bench: $(PEERS)/installed
	$(BIN)/python tools/bench/run.py $(PARTS)
