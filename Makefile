PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# Spark plans on one core, so two test processes finish sooner than one.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test setup test-slow test-cluster lint lock bench quality paper bundle

demo: $(READY)  ## Both models on a small generated sample
	$(BIN)/python -m langrec_spark.demo

test: $(READY)
	$(PYTEST)

setup: $(READY)

test-slow: $(READY)  ## The longer checks, and a short form of the cluster matrix
	$(PYTEST) -m 'slow or cluster'

test-cluster: $(READY)  ## Standalone, Connect, Spark 3.5, crashes and installs: the whole matrix
	LANGREC_MATRIX=full $(PYTEST) -m cluster

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock: $(READY)  ## After a change to the dependencies in pyproject.toml
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file conf/requirements-dev.txt

bench: .venv/peers
	$(BIN)/python -m benchmarks.speed $(CASES)

quality: .venv/peers
	$(BIN)/python -m benchmarks.quality_ratings
	$(BIN)/python -m benchmarks.quality_sequences

paper: $(READY)
	$(BIN)/python -m benchmarks.paper

bundle: $(READY)  ## What spark-submit needs on a cluster, in dist/
	bash jobs/bundle.sh

$(READY): pyproject.toml conf/requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Set-up needs Python 3.11+: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@bash jobs/ensure_java.sh .venv/jdk
	$(BIN)/pip install --quiet --requirement conf/requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/peers: $(READY)
	$(BIN)/pip install --quiet --constraint conf/requirements-dev.txt --editable '.[peers]'
	touch $@
