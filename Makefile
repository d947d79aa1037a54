PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test tools benchmark

demo: .venv/.installed
	$(BIN)/lmmkd run configs/demo.yaml

test: tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

tools: .venv/.tools

# DATA is a folder with ml-1m/, ml-100k/ and tables/. SUITES: see `python -m benchmarks --help`.
benchmark: tools .venv-peers/.installed
	$(if $(DATA),,$(error Name the data, as in: make benchmark DATA=path/to/data))
	PATH="$(CURDIR)/.venv-r/bin:$$PATH" $(BIN)/python -m benchmarks $(DATA) $(SUITES)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.tools: .venv/.installed
	$(BIN)/pip install -q -e ".[cluster,dev]"
	touch $@

# Without micromamba, the R peers come from the Rscript on the PATH, or their rows say what is missing.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r $<
	if command -v micromamba >/dev/null; then \
	  micromamba create -y -q -p "$(CURDIR)/.venv-r" -c conda-forge r-lme4=2.0 r-ordinal r-jsonlite; fi
	touch $@
