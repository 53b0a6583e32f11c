PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint peers clean

demo: .venv/product
	$(BIN)/decursus demo demo --force

test: .venv/tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/import_cycles.py decursus

# The benchmarks' peers, kept apart because their requirements clash with ours.
peers: .venv/tools
	$(BIN)/pip install -q --upgrade --no-deps --ignore-requires-python --target .peers pyhealth==2.1.0 \
		survival scikit-survival ecos osqp hazardous==0.2.0 tqdm fasterrisk==0.1.10
	sed -i.orig 's/\.tostring()/.tobytes()/' .peers/fasterrisk/*.py  # NumPy has dropped the old name
	$(BIN)/pip install -q --upgrade --target .peers damicore

clean:
	find src tests -name __pycache__ -prune -exec rm -r {} +

# To get PyTorch's much smaller CPU build on Linux, set PIP_EXTRA_INDEX_URL as pytorch.org advises.
.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install -q -e '.[dev,oracles]'
	touch $@
