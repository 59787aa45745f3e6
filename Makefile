# The tests check the solver against GPflow. It needs numpy 1, which ends at Python 3.12.
SERVING_PYTHONS := 3.11 3.12 3.13
TESTING_PYTHONS := 3.11 3.12

# $(call is_one_of,PROGRAM,VERSIONS) is a shell test.
is_one_of = $(1) -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] not in sys.argv)' $(2) 2>/dev/null

PYTHON ?= $(shell for name in $(SERVING_PYTHONS:%=python%) python3; do \
	$(call is_one_of,$$name,$(SERVING_PYTHONS)) && break; done; echo $$name)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# $(call need,VERSIONS,PURPOSE) stops before anything is installed.
VENV_PYTHON = $(or $(wildcard $(BIN)/python),$(PYTHON))
need = $(call is_one_of,$(VENV_PYTHON),$(1)) || { \
	echo "$(2) needs one of Python $(1), but $(VENV_PYTHON) is: $$($(VENV_PYTHON) -V 2>&1)"; \
	echo "Install one, remove any .venv, and run make again; PYTHON=/path/to/python chooses it."; \
	exit 1; } >&2

.PHONY: install demo check test test-archive container extras lowest lint docs format browser

install: .venv/serving  ## the fluxbroker command, in .venv/bin

demo: .venv/serving  ## ARGS=--serve leaves the web page running
	$(BIN)/fluxbroker demo $(ARGS)

check: lint  ## and the quick tests
	$(PYTEST) -m 'not slow' $(ARGS)

test: .venv/development .venv/tom/ready browser  ## all the tests, or those that pytest's ARGS choose
	$(PYTEST) $(ARGS)
	$(if $(ARGS),,$(MAKE) test-archive)

test-archive: .venv/lsdb/ready  ## those of the `lsdb` extra, with real Dask workers
	.venv/lsdb/bin/python -m pytest tests/archive $(ARGS)

container: .venv/development  ## builds the image and runs it without a network; as root, on Debian
	apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	apt-get install -y -qq --no-install-recommends bubblewrap buildah debootstrap iproute2
	$(BIN)/python -m pytest tests/container/check_image.py $(ARGS)

extras: .venv/development  ## installs each extra from a wheel and from a git URL, and runs its job
	$(BIN)/python -m pytest tests/project/check_extras.py $(ARGS)

# Between them, these use every library that a plain install brings.
LOWEST_TESTS := tests/alerts/test_real_packets.py tests/cli/test_commands.py \
	tests/observing/test_finder.py tests/service/test_endpoints.py tests/service/test_settings.py \
	tests/store/test_database.py tests/stream/test_gcn.py tests/stream/test_registry.py \
	tests/tables/test_containers.py tests/tables/test_exports.py tests/tables/test_skymaps.py \
	tests/web/test_api.py tests/web/test_logins.py tests/web/test_object_page.py

lowest: .venv/development  ## some tests, or those in ARGS, with the oldest libraries that we allow
	$(BIN)/python -m venv --clear --without-pip .venv/lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/lowest/bin/python \
		--resolution lowest-direct -r pyproject.toml
	$(BIN)/uv pip freeze --quiet --python .venv/lowest/bin/python > .venv/lowest/constraints.txt
	$(BIN)/uv pip install --quiet --python .venv/lowest/bin/python -c .venv/lowest/constraints.txt \
		-e . httpx hypothesis playwright pytest pytest-timeout pyvo
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/numba \
		.venv/lowest/bin/python -m pytest $(or $(ARGS),$(LOWEST_TESTS))

lint: .venv/development docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

docs: .venv/docs  ## the manual, in site/; a broken link or anchor fails it
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

format: .venv/development
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

browser:  ## Debian's Chromium; where it can't be installed, the browser tests skip
	@if ! command -v chromium >/dev/null && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; \
	then apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	apt-get install -y -qq --no-install-recommends chromium; fi

.venv/serving: pyproject.toml constraints.txt
	@$(call need,$(SERVING_PYTHONS),fluxbroker)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e .
	@touch $@

.venv/docs: pyproject.toml constraints.txt
	@$(call need,$(SERVING_PYTHONS),The manual)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e '.[docs]'
	@touch $@ .venv/serving

.venv/development: pyproject.toml constraints.txt
	@$(call need,$(TESTING_PYTHONS),Testing)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) -e '.[train,gpflow,peers,salt,docs,dev]'
	@touch $@ .venv/serving .venv/docs

# A TOM with our data service, for its test. The TOM Toolkit's dependencies clash with ours.
.venv/tom/ready: deploy/tom-fluxbroker/pyproject.toml | .venv/development
	$(BIN)/python -m venv .venv/tom
	.venv/tom/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		tomtoolkit==3.1.0 -e deploy/tom-fluxbroker
	@touch $@

# The `lsdb` extra needs numpy 2, and GPflow numpy 1. uv makes the second install quick.
.venv/lsdb/ready: pyproject.toml constraints.txt | .venv/development
	$(BIN)/python -m venv --without-pip .venv/lsdb
	grep -v -E '^(numpy|regions)==' constraints.txt > .venv/lsdb/constraints.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/lsdb/bin/python \
		-c .venv/lsdb/constraints.txt -e '.[lsdb]' hypothesis pytest pytest-timeout
	@touch $@
