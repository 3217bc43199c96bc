# Every target sets up what it needs. The machine needs only Python 3.11 or later, and make.

PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
READY := .venv/.ready
STUBS ?= libs
NPM := npm --prefix gateway/console
NPM_READY := gateway/console/node_modules/.package-lock.json
PARALLEL ?= --numprocesses 3 --dist loadfile
# graphon needs 3.12 or 3.13, and every side runs on the same interpreter.
BENCH_PYTHON ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.12*/bin/python) 3.12)

.PHONY: run serve test test-cluster lint format proto bench build console lint-console test-console

run: $(READY)
	$(BIN)/tailrace run examples/order-desk.yml --query "Where is my order?" -i customer=Ada

serve: $(READY)
	$(BIN)/tailrace serve

test: $(READY)
	$(BIN)/pytest $(PARALLEL)

# It needs the servers that .ci/install installs.
test-cluster: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile --postgres tests/cluster tests/store

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	@fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) -s proto STUBS="$$fresh" && \
	for area in $(notdir $(wildcard protos/tailrace/*)); do \
		diff -r -x __pycache__ "$$fresh/tailrace/$$area" "libs/tailrace/$$area" || \
		{ echo "The generated stubs are out of date. Run: make proto"; exit 1; }; \
	done

format: $(READY)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/buf format --write

proto: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -I protos \
		--python_out=$(STUBS) --grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet,only_async:$(STUBS) \
		$(wildcard protos/tailrace/*/v*/*.proto)
	@for folder in $(patsubst protos/%,$(STUBS)/%,$(wildcard protos/tailrace/* protos/tailrace/*/v*)); do \
		touch "$$folder/__init__.py"; \
	done

bench: bench/.peers/.ready
	bench/.peers/ours/bin/python -m bench $(PARTS)

build: $(UV)
	$(UV) build --wheel

# These three need Node.js, and the last one Chromium too.
console: $(NPM_READY)
	$(NPM) run build

lint-console: $(NPM_READY)
	$(NPM) run lint

test-console: console $(READY)
	$(BIN)/pytest tests/console/browser

$(NPM_READY): gateway/console/package-lock.json
	$(NPM) ci

$(READY): pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked --quiet --all-extras --python $(PYTHON)
	@touch $@

bench/.peers/.ready: bench/peers.txt pyproject.toml uv.lock | $(UV)
	UV_PROJECT_ENVIRONMENT=bench/.peers/ours $(UV) sync --locked --quiet --python $(BENCH_PYTHON)
	$(UV) venv --quiet --clear --python bench/.peers/ours/bin/python bench/.peers/theirs
	$(UV) pip install --quiet --python bench/.peers/theirs/bin/python --requirement bench/peers.txt
	@touch $@

# Debian's Python may have pip and no venv module, or the other way round.
.tools/bin/uv:
	$(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv || $(PYTHON) -m pip install --quiet --upgrade --target .tools uv
