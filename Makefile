# Every target sets up what it needs. A C++ compiler and Python 3.11 or later must be there.
PYTHON ?= python3
MODEL ?= examples/encoder.pb
MINUTES ?= 60
TENSORFLOW = tensorflow-cpu==$(word 1,$(shell cat graphcore/_data/ops.version))
BIN = .venv/bin
# TensorFlow has an environment of its own, so that `make test` shows that nothing needs it.
ORACLE = .venv-tensorflow/bin
INSTALL = pip install -q --disable-pip-version-check
BUILD_TOOLS = "setuptools>=77" "Cython>=3.3"

.PHONY: build demo test lint docs conformance bench growth fuzz dist clean

build: .venv/ready
	@$(BIN)/python tools/build_with_progress.py

demo: build
	@$(BIN)/python examples/demo.py "$(MODEL)"

test: build .venv/with-dev
	$(BIN)/pytest -q tests --ignore tests/conformance

lint: build .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint pyx
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/check_gil_use.py
	$(BIN)/python tools/check_layers.py

docs: build .venv/with-docs
	$(BIN)/mkdocs build --clean

conformance: build .venv-tensorflow/ready
	$(ORACLE)/pytest -q tests/conformance

bench: build .venv-tensorflow/ready
	$(ORACLE)/pytest -q bench --ignore bench/test_growth.py --chart docs/speed.svg

growth: build .venv-tensorflow/ready
	$(ORACLE)/pytest -q bench/test_growth.py

fuzz: build .venv/with-dev
	@$(BIN)/$(INSTALL) "atheris>=3.0" || echo "pip has no Atheris for this Python; it runs on 3.11 to 3.13."
	$(BIN)/python -m fuzz --minutes $(MINUTES)

dist: .venv-dist/ready
	.venv-dist/bin/python tools/check_distribution.py $(PYTHONS)

.venv/ready: pyproject.toml
	@echo "Setting up .venv. The first build takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/$(INSTALL) $(BUILD_TOOLS)
	@$(BIN)/python tools/build_with_progress.py
	@echo "Installing the dependencies."
	@$(BIN)/$(INSTALL) --no-build-isolation -e .
	@touch $@

# This adds one of the extras of pyproject.toml.
.venv/with-%: .venv/ready
	$(BIN)/$(INSTALL) --no-build-isolation -e ".[$*]"
	@touch $@

.venv-tensorflow/ready: .venv/ready
	$(PYTHON) -m venv .venv-tensorflow
	$(ORACLE)/$(INSTALL) $(BUILD_TOOLS)
	$(ORACLE)/$(INSTALL) --no-build-isolation -e ".[dev,oracle]" "$(TENSORFLOW)"
	@touch $@

.venv-dist/ready:
	$(PYTHON) -m venv .venv-dist
	.venv-dist/bin/$(INSTALL) build "auditwheel>=6.4" patchelf
	@touch $@

clean:
	rm -rf build dist .venv .venv-* *.egg-info
	find graphcore -name '*.so' -delete
