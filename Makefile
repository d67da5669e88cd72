PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--custom-compile-command 'make lock'
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'

# Read with $(value) and never exported, so that make leaves any dollar sign in them alone.
unexport URL ARGS

.PHONY: help crawl compose bench bench-record test chaos lint lock venv

help:
	@echo 'make crawl URL=... [ARGS=...]   crawl a site; with no URL, a sample site on this machine'
	@echo 'make compose                    start the whole cluster in Docker, with a new API key in .env'
	@echo 'make test [ARGS=...]            run the tests, installing what they need'
	@echo 'make chaos [ARGS=...]           crawl 20,000 pages while processes and servers fail, over 20 seeds'
	@echo 'make chaos ARGS=--machines      crawl on three network namespaces while the network fails; needs root'
	@echo 'make bench [ARGS=...]           measure crawls beside Scrapy and wget2, and compare with the baseline'
	@echo 'make bench-record               the same, and renew the baseline'
	@echo 'make bench-NAME [ARGS=...]      micro, extraction, search, relevance, indexing, freshness, frontier, million, crawls or broad'
	@echo 'make lint                       check style, types and imports'
	@echo 'make lock [ARGS=--upgrade]      renew the pinned requirements'

crawl: .venv/.installed
	$(if $(filter command line,$(origin url)),$(error Write URL= in capitals))
ifeq ($(value URL),)
	@$(BIN)/python examples/sample_site.py $(value ARGS)
else
	@$(BIN)/crawler crawl '$(subst ','\'',$(value URL))' $(value ARGS)
endif

compose:
	@grep -Eqs '^API_KEY=[[:space:]]*[^[:space:]]' .env || { \
		touch .env && chmod 600 .env && \
		printf '\nAPI_KEY=%s\n' "$$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >> .env; }
	docker compose up --detach --build
	@echo "Search is at http://$$(docker compose port serve 8000)/. To sign in to its dashboard, use API_KEY from .env."

bench: .venv/.installed-dev
	@$(PIP) install --constraint requirements-dev.txt 'scrapy>=2.13'
	$(BIN)/python -m benchmarks.micro $(RECORD)
	$(BIN)/python -m benchmarks.speed $(RECORD) $(value ARGS)

bench-record: RECORD := --record
bench-record: bench

bench-%: .venv/.installed-dev
	$(BIN)/python -m benchmarks.$* $(value ARGS)

test: .venv/.installed-dev
	@$(BIN)/python -m tests.support.install_servers
	@# The tests start hundreds of processes, and spend much of their time waiting for them.
	@$(BIN)/python -m compileall -q crawler
	$(BIN)/pytest -n 5 --dist loadfile --no-loadscope-reorder $(value ARGS)

chaos: .venv/.installed-dev
	@$(BIN)/python -m tests.support.install_servers
	@$(BIN)/python -m compileall -q crawler
	$(BIN)/python -m tests.chaos.harness $(value ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: venv
	@test -x $(BIN)/uv || $(PIP) install uv
	$(COMPILE) --output-file requirements.txt $(value ARGS)
	$(COMPILE) --output-file requirements-s3.txt --extra s3 --constraint requirements.txt $(value ARGS)
	$(COMPILE) --output-file requirements-browser.txt --extra browser --constraint requirements-s3.txt $(value ARGS)
	$(COMPILE) --output-file requirements-dev.txt --extra dev --constraint requirements-s3.txt --constraint requirements-browser.txt $(value ARGS)

.venv/.installed: requirements.txt pyproject.toml | venv
	@echo 'Installing requirements.txt into .venv' >&2
	@$(PIP) install -r requirements.txt >&2
	@$(PIP) install --no-deps -e . >&2
	@touch $@

.venv/.installed-dev: requirements-dev.txt .venv/.installed
	@echo 'Installing requirements-dev.txt into .venv' >&2
	@$(PIP) install -r requirements-dev.txt >&2
	@touch $@

# A .venv that is already there is kept. It may have no pip, if uv made it or making it failed half way.
venv:
	@if test -x $(BIN)/python; then \
		$(BIN)/python $(NEW_ENOUGH) || { \
			echo '.venv needs Python 3.11 or newer. Remove .venv and run make again.' >&2; exit 1; }; \
		test -x $(BIN)/pip || $(BIN)/python -m ensurepip --default-pip >&2; \
	else \
		$(PYTHON) $(NEW_ENOUGH) || { \
			echo 'Python 3.11 or newer is needed. Install it, or name it: make PYTHON=python3.12 ...' >&2; exit 1; }; \
		$(PYTHON) -m venv .venv >&2; \
	fi || { echo 'Could not set up .venv. On Debian or Ubuntu: sudo apt-get install python3-venv' >&2; exit 1; }
