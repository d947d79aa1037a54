PYTHON ?= python3
BIN := .venv/bin
# uv compiles nothing as it installs, so with this set every process would compile pandas again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint tools benchmark

demo: .venv/.installed
	$(BIN)/lmmkd run configs/demo.yaml

# The tests already run on every core, where BLAS's own threads would only spin.
test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto

lint: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: .venv/.tools

# DATA is a folder with ml-1m/, ml-100k/ and tables/. SUITES: see `python -m benchmarks --help`.
benchmark: tools .venv-peers/.installed
	$(if $(DATA),,$(error Name the data, as in: make benchmark DATA=path/to/data))
	PATH="$(CURDIR)/.venv-r/bin:$$PATH" $(BIN)/python -m benchmarks $(DATA) $(SUITES)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e .
	touch $@

.venv/.tools: .venv/.installed
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[cluster,dev]"
	touch $@

# Without micromamba, the R peers come from the Rscript on the PATH, or their rows say what is missing.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r $<
	if command -v micromamba >/dev/null; then \
	  micromamba create -y -q -p "$(CURDIR)/.venv-r" -c conda-forge r-lme4=2.0 r-ordinal r-jsonlite; fi
	touch $@
