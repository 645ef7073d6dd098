PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
REAL_PARTS ?= $(CURDIR)/.parts
# These time real engines, and so need the machine to themselves.
ENGINES := $(addprefix tests/real/,test_adapters.py test_inside.py test_layouts.py test_llama.py test_sglang.py \
  test_moving_faults.py test_rust_front_end.py test_vllm.py)

.PHONY: run test lint test-real test-soak test-old test-node manifest docs verdicts branches histories service-histories

run: $(VENV)/installed
	$(BIN)/vllm-watchdog $(if $(URL),run $(URL),demo)

test: $(VENV)/installed-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 $(TESTS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the programs that .ci/install-debian and .ci/install-parts install.
test-real: $(VENV)/installed-real
	$(BIN)/pytest --verbose --numprocesses 3 --dist loadfile tests/real $(addprefix --ignore=,$(ENGINES))
	$(BIN)/pytest --verbose --durations 5 -m "not soak" $(ENGINES)

# Needs root and cgroup v1. It builds the image, and starts a Kubernetes node in namespaces of its own.
test-node: $(VENV)/installed-real
	bash .ci/node/install $(REAL_PARTS)/node
	bash .ci/node/build-images $(REAL_PARTS)/node .
	.ci/node/up $(REAL_PARTS)/node
	trap '.ci/node/down $(REAL_PARTS)/node' EXIT INT; $(BIN)/pytest --verbose --numprocesses 6 tests/node

test-soak: $(VENV)/installed-real
	$(BIN)/pytest --verbose -rP -m soak $(ENGINES)

test-old: $(VENV)/installed-real
	for version in 0.8.5 0.10.1; do \
	  [ -x $(REAL_PARTS)/vllm-$$version/serve ] || bash .ci/install-old-vllm $$version $(REAL_PARTS)/vllm-$$version; \
	done
	$(BIN)/pytest --verbose -rP tests/real/old_vllm.py

branches: $(VENV)/installed-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --cov watchdog/detection --cov-branch \
	  --cov-report term-missing:skip-covered --cov-fail-under 100

histories: $(VENV)/installed-dev
	$(BIN)/python -m tests.paging core 20000 $(SEED)

service-histories: $(VENV)/installed-dev
	$(BIN)/python -m tests.paging service 1000 $(SEED)

verdicts: $(VENV)/installed-dev
	$(BIN)/python -m tests.detection.verdicts

docs: $(VENV)/installed-dev
	$(BIN)/python -m tests.reference

manifest:
	{ echo "# vLLM with the watchdog as a sidecar. \`make manifest\` builds this from example/ and sidecar/."; \
	  PATH="$(REAL_PARTS)/kube/bin:$$PATH" kubectl kustomize deploy/kubernetes/example; } >deploy/kubernetes/vllm.yaml

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,$*]'
	@touch $@ $(VENV)/installed
