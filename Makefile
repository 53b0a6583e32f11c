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

# PyTorch's usual build for Linux is several GB. For its CPU build, set PIP_EXTRA_INDEX_URL as pytorch.org
# advises, or put its wheel in a folder named by PIP_FIND_LINKS: one there wins over any newer release.
.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --no-index --no-deps torch 2>/dev/null || true
	$(BIN)/pip install -q -e .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install -q -e '.[dev,oracles]'
	touch $@
