PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: install demo test lint format browser

install: .venv/serving  ## the fluxbroker command, in .venv/bin

demo: .venv/serving  ## ARGS=--serve leaves the web page running
	$(BIN)/fluxbroker demo $(ARGS)

test: .venv/development browser  ## ARGS goes to pytest
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/development
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

browser:  ## Debian's Chromium; where it can't be installed, the browser tests skip
	@if ! command -v chromium >/dev/null && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; \
	then apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium; fi

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/serving: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) -e .
	@touch $@

.venv/development: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(INSTALL) -e '.[train,peers,dev]'
	@touch $@ .venv/serving
