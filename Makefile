# Everything here works on a Linux machine that has Python and make, and no ROS.
PYTHON ?= python3
VENV ?= .venv
GAZEBO ?= .gazebo
# The ROS wheels to install: `ros` is Kilted, `jazzy` is Jazzy.
WHEELS ?= ros
# With `,vision`, PyTorch is installed too. Without it, the tests that train a localiser skip.
EXTRAS ?=
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
IN_GAZEBO = $(CONDA) run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) -p $(abspath $(GAZEBO))
PYTEST = OMP_NUM_THREADS=1 $(VENV)/bin/pytest -n 2 --dist loadfile

# A sourced ROS installation would mix its libraries with the wheels'.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE

.PHONY: demo test test-all test-rest gazebo test-gazebo lint

demo: $(VENV)/installed
	$(VENV)/bin/simreal run $(ARGS)

test: $(VENV)/installed
	$(PYTEST) -m "not gazebo and not slow and not realtime" $(ARGS)

test-all: test test-rest

# Tests against the clock mostly sleep, but a graph of them must have the cores to itself.
test-rest: $(VENV)/installed
	$(PYTEST) -m "slow and not gazebo and not realtime" $(ARGS)
	$(PYTEST) -m realtime test/hardware $(ARGS)
	$(PYTEST) -n 0 -m realtime --ignore test/hardware $(ARGS)

gazebo: $(GAZEBO)/installed
	$(IN_GAZEBO) simreal run --backend gazebo $(ARGS)

test-gazebo: $(GAZEBO)/installed
	$(IN_GAZEBO) pytest -m gazebo $(ARGS)

lint: $(VENV)/linters
	$(VENV)/bin/ruff check . scripts/*
	$(VENV)/bin/ruff format --check . scripts/*
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/installed: setup.py
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable ".[$(WHEELS),test$(EXTRAS)]" $(PINS)
	touch $@

$(VENV)/linters: $(VENV)/installed
	$(VENV)/bin/pip install --quiet --editable ".[lint]"
	touch $@

$(GAZEBO)/conda-meta/history: environment.yml
	$(if $(CONDA),,$(error Gazebo comes from conda-forge: install micromamba, mamba or conda first))
	$(CONDA) env create --yes --quiet --prefix $(abspath $(GAZEBO)) --file environment.yml

$(GAZEBO)/installed: $(GAZEBO)/conda-meta/history setup.py
	$(GAZEBO)/bin/python -m pip install --quiet --root-user-action=ignore --editable ".[ros,test]"
	touch $@
