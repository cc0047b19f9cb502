# Every target sets up what it needs first. Only the system packages may ask for sudo.
PYTHON ?= python3
TOPO ?= default
BIN := .venv/bin
OPTIONS := $(if $(SWITCH),--switch $(SWITCH)) $(if $(ENGINE),--engine $(ENGINE)) \
           $(if $(COMPILER),--compiler $(COMPILER))
export PATH := $(PATH):/usr/sbin:/sbin

# program or file:Debian package
SYSTEM := mnexec:mininet ip:iproute2 tc:iproute2 ifconfig:net-tools ethtool:ethtool \
          unshare:util-linux ping:iputils-ping iperf3:iperf3 tcpdump:tcpdump
PYTHON_H = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h
TEST_SYSTEM = chromium:chromium tshark:tshark ib_write_bw:perftest ibv_devinfo:ibverbs-utils cc:gcc \
               /usr/include/stdio.h:libc6-dev $(PYTHON_H):python3-dev \
               /usr/include/infiniband/verbs.h:libibverbs-dev
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: topo demo flow train torch test test-all test-compiled fuzz lint bench soak campaign lab-figures setup system test-system clean

topo: setup
	@$(BIN)/mrclab topo "$(TOPO)" $(OPTIONS) $(if $(PORT),--port "$(PORT)")

demo: setup
	@$(BIN)/mrclab run link-flap $(OPTIONS)

# In the simulator, unless ENGINE=mininet.
train: ENGINE ?= sim
train: setup torch
	@$(if $(COMPILER),MRCLAB_COMPILER=$(COMPILER) )$(BIN)/mrclab versus programs/train $(if $(SWITCH),--switch $(SWITCH)) --engine $(ENGINE)

flow: ENGINE = sim
flow: setup .venv/.flow
	@$(BIN)/mrclab versus scale/hour

# PyTorch is large, so no other target installs it. Its tests are skipped until this has.
torch: .venv/.torch

# Hundreds of tests start mrclab afresh, so its bytecode is made first, even where Python is told to write none.
test: CHOSEN = -m "not slow"
test test-all: setup test-system .venv/.dev .venv/.finsy
	@$(BIN)/python -m compileall -q mrclab hosts controller
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal $(CHOSEN)

# The compiled modules must give the same events as their sources, and pass their tests, the slow ones too.
COMPILED_TESTS := compiled switch packets compiler stf hosts roce metaroce sim jobs research released \
                  flow course/test_pages.py
test-compiled: setup test-system .venv/.dev .venv/.finsy
	$(BIN)/mrclab accelerate
	MRCLAB_ACCELERATE=on $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal \
	  -m "not mininet and not bmv2" $(addprefix tests/,$(COMPILED_TESTS))

# Damaged frames, through a build of its own with AddressSanitizer. It needs GCC.
fuzz: export XDG_CACHE_HOME = $(CURDIR)/build/sanitized
fuzz: export CC = gcc -fsanitize=address
fuzz: setup test-system .venv/.dev
	$(BIN)/mrclab accelerate
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	  ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc MRCLAB_ACCELERATE=on MRCLAB_FUZZ_ROUNDS=20 \
	  $(BIN)/pytest -m "not bmv2" --capture sys tests/compiled/test_c_pipeline.py tests/sim/test_damaged_frames.py

# Run it on an idle machine.
bench: setup test-system .venv/.dev
	$(BIN)/mrclab accelerate
	$(BIN)/python benchmarks/switches.py
	$(BIN)/python benchmarks/simulator.py
	$(BIN)/python benchmarks/agreement.py
	$(BIN)/python benchmarks/referee.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/fluids.py

soak: setup .venv/.dev
	$(BIN)/python benchmarks/soak.py

campaign: setup .venv/.dev
	$(BIN)/python benchmarks/campaign.py $(CAMPAIGN)

# After a change to what a run prints, or to its figures.
lab-figures: .venv/.base
	$(BIN)/python tests/lab_figures.py $(PAGES)

# mypy and import-linter cannot follow setuptools' package-dir, so they read a tree of links in the installed shape.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@rm -rf build/typed && mkdir -p build/typed/mrclab
	@ln -s "$(CURDIR)"/mrclab/* "$(CURDIR)/controller" "$(CURDIR)/hosts" build/typed/mrclab/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p mrclab
	cd build/typed && PYTHONPATH=. ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

setup: system .venv/.base

system: WANTED = $(if $(filter sim,$(ENGINE)),,$(SYSTEM))
# Without apt, the tests that need these are skipped.
test-system: WANTED = $(if $(shell command -v apt-get),$(TEST_SYSTEM))
test-system: | system
system test-system:
	@missing=""; \
	if [ "$$(uname)" = Linux ]; then for pair in $(WANTED); do \
	  command -v $${pair%%:*} >/dev/null || [ -f "/$${pair%%:*}" ] || missing="$$missing $${pair##*:}"; done; fi; \
	[ -x $(BIN)/pip ] || $(PYTHON) -c 'import ensurepip' 2>/dev/null || missing="$$missing python3-venv"; \
	[ -z "$$missing" ] && exit 0; \
	command -v apt-get >/dev/null || { echo "Install your system's equivalent of these Debian packages:$$missing"; exit 1; }; \
	echo "Installing system packages:$$missing"; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	$$sudo apt-get update -qq </dev/null; \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $$missing </dev/null >/dev/null

.venv/.base: pyproject.toml constraints.txt | system
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mrclab needs Python 3.11 or later: try make PYTHON=python3.11")'
	@echo "Installing mrclab into .venv"
	@[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	@$(PIP) -e '.[p4rt]' </dev/null
	@touch $@

.venv/.dev: .venv/.base
	@$(PIP) -e '.[dev]' </dev/null
	@touch $@

# A second P4Runtime client, for the tests. It needs a newer protobuf than p4runtime-shell allows.
.venv/.finsy: tests/switch/finsy-requirements.txt | .venv/.base
	@$(BIN)/python -m venv --without-pip .venv/finsy
	@$(BIN)/python -m pip --python .venv/finsy/bin/python install --quiet --disable-pip-version-check -r $< </dev/null
	@touch $@

.venv/.flow: .venv/.base
	@$(PIP) -e '.[flow]' </dev/null
	@touch $@

.venv/.torch: .venv/.base
	@echo "Installing PyTorch into .venv"
	@$(PIP) -e '.[torch]' </dev/null
	@touch $@

clean:
	rm -rf .venv build dist *.egg-info .mypy_cache .pytest_cache .ruff_cache .hypothesis
