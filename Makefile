PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
EDITABLE := PYTHONWARNINGS='ignore:Editable installation' $(PIP) install --editable
UV_INSTALL := $(BIN)/uv pip install --quiet
LOWEST ?= .venv-lowest
# The slow sweeps of faults run once, on the newest versions.
EXTRAS_TESTS := tests/storage/remote tests/writing/cluster tests/test_every_format.py \
	$(wildcard tests/formats/test_lmdb*.py tests/formats/test_arrays*.py) \
	-k 'not outage and not begun_together and not no_scheduler'
BENCHMARKS ?= run loaders loops cliffs scaling growing resuming gating near_copies detection webdataset_reading
KERNEL := $(wildcard recordio/_kernel/c/*)

# Tests start Python hundreds of times, and it must not compile the same modules each time.
unexport PYTHONDONTWRITEBYTECODE

.DELETE_ON_ERROR:
.PHONY: demo install install-test install-interop install-lowest test test-interop test-lowest test-arm64 \
	lint bench fuzz clean

demo: install
	$(BIN)/recordio convert cifar sample_data/cifar-10-batches-bin -o 'out/{split}.tfrecords'
	$(BIN)/recordio inspect out/train.tfrecords
	$(BIN)/recordio cat out/train.tfrecords -n 3 --format table

install: $(VENV)/.installed

install-test: $(VENV)/.group-test

install-interop: install-test $(VENV)/.interop

install-lowest: $(LOWEST)/.floors

test: install-test
	$(BIN)/pytest -q -n auto -m 'not interop' $(PYTEST_FLAGS)

test-interop: install-interop
	$(BIN)/pytest -q -n 2 --dist loadfile -m interop $(PYTEST_FLAGS)

test-lowest: install-lowest
	$(LOWEST)/bin/pytest -q -n auto -m 'not interop' $(PYTEST_FLAGS)
	$(LOWEST)/bin/pytest -q -n 2 --dist loadfile -m interop $(EXTRAS_TESTS) $(PYTEST_FLAGS)

lint: $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.group-bench $(VENV)/.group-loaders
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py $(BENCH_FLAGS) || exit; done

fuzz: install-test
	$(BIN)/python fuzz/run.py $(FUZZ_FLAGS)

test-arm64: install
	$(BIN)/python fuzz/arm64.py

clean:
	rm -rf $(VENV) $(LOWEST) build dist out *.egg-info recordio/_kernel/*.so

# Dependency groups need pip 25.1.
$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install 'pip>=25.1'
	touch $@

$(VENV)/.installed: $(VENV)/.created pyproject.toml setup.py $(KERNEL)
	$(EDITABLE) .
	touch $@

$(VENV)/.group-%: $(VENV)/.installed
	$(PIP) install --group $*
	touch $@

# uv is several times faster, but only pip's settings can point to a build of PyTorch without CUDA.
# The extras come last, since their newest h5py would hold TensorFlow back.
$(VENV)/.interop: $(VENV)/.group-uv
	$(PIP) install --no-compile --no-deps --group torch
	$(UV_INSTALL) --python $(VENV) --group interop --group bench
	$(UV_INSTALL) --python $(VENV) --requirements pyproject.toml --all-extras
	touch $@

# Each floor of pyproject.toml, but PyTorch's: on PyPI it brings gigabytes of CUDA.
$(LOWEST)/.floors: pyproject.toml setup.py $(KERNEL) | $(VENV)/.group-uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(UV_INSTALL) --python $(LOWEST) --resolution lowest-direct \
		--requirements pyproject.toml --extra remote --extra dask --extra caffe --extra arrayrecord
	$(UV_INSTALL) --python $(LOWEST) --group test --editable .
	touch $@
