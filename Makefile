# Everything here works on a Linux machine that has Python and make, and no ROS.
PYTHON ?= python3
VENV ?= .venv
GAZEBO ?= .gazebo
HARMONIC ?= .harmonic
# The ROS wheels to install: `ros` is Kilted, `jazzy` is Jazzy.
WHEELS ?= ros
# With `,vision`, PyTorch is installed too. Without it, the tests that train a localiser skip.
EXTRAS ?=
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
RUN_IN = $(CONDA) run $(if $(filter conda,$(notdir $(CONDA))),--no-capture-output) -p
# Tests of nodes often wait, so three processes keep two cores busy.
WORKERS ?= 3
PYTEST = OMP_NUM_THREADS=1 $(VENV)/bin/pytest -n $(WORKERS) --dist loadfile
# Gazebo's environments load only these, so they can do without most of the `test` extra.
GAZEBO_TESTS = $(sort $(shell grep -rl --include='test_*.py' 'mark\.gazebo' test))

# A sourced ROS installation would mix its libraries with the wheels'.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE

.DELETE_ON_ERROR:
.PHONY: demo test test-all test-untimed test-realtime gazebo test-gazebo test-harmonic lint docs

demo: $(VENV)/installed
	$(VENV)/bin/simreal run $(ARGS)
	@echo
	@echo 'To watch an SO-101 strike and fetch the box, open the link that this prints:'
	@echo '  $(VENV)/bin/simreal run --backend mujoco --rig so101 --reset arm --dashboard'

test: $(VENV)/installed
	$(PYTEST) -m "not gazebo and not slow and not realtime" $(ARGS)

test-all: test-untimed
	$(MAKE) test-realtime

# The tests of `make test`, and the slow ones. They may share the machine.
test-untimed: $(VENV)/installed
	$(PYTEST) -m "not gazebo and not realtime" $(ARGS)

# Tests against the clock mostly sleep, but a graph of them must have the cores to itself.
test-realtime: $(VENV)/installed
	$(PYTEST) -n 0 -m realtime $(ARGS)

gazebo: $(GAZEBO)/installed
	$(RUN_IN) $(abspath $(GAZEBO)) simreal run --backend gazebo $(ARGS)

test-gazebo: $(GAZEBO)/installed
	OMP_NUM_THREADS=1 $(RUN_IN) $(abspath $(GAZEBO)) pytest -m gazebo $(GAZEBO_TESTS) $(ARGS)

# Jazzy's Gazebo, under Jazzy's rclpy. Its environment has no bindings of gz-transport.
test-harmonic: $(HARMONIC)/installed
	OMP_NUM_THREADS=1 $(RUN_IN) $(abspath $(HARMONIC)) pytest -m "gazebo and not gazebo_camera" \
		$(GAZEBO_TESTS) $(ARGS)

lint: $(VENV)/linters
	$(VENV)/bin/ruff check . scripts/*
	$(VENV)/bin/ruff format --check . scripts/*
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/linters
	$(VENV)/bin/mkdocs build

$(VENV)/installed: setup.py requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable ".[$(WHEELS),test$(EXTRAS)]" $(PINS)
	touch $@

$(VENV)/linters: $(VENV)/installed
	$(VENV)/bin/pip install --quiet --editable ".[lint,docs]"
	touch $@

# One at a time, since they unpack the same packages into one cache.
$(GAZEBO)/conda-meta/history: environment.yml
$(HARMONIC)/conda-meta/history: environment-harmonic.yml
$(GAZEBO)/conda-meta/history $(HARMONIC)/conda-meta/history: %/conda-meta/history:
	$(if $(CONDA),,$(error Gazebo comes from conda-forge: install micromamba, mamba or conda first))
	flock Makefile $(CONDA) env create --yes --quiet --prefix $(abspath $*) --file $^

# Each builds the package's metadata in a folder of its own, so that several can install at once.
$(GAZEBO)/installed: ROS_EXTRA = ros
$(HARMONIC)/installed: ROS_EXTRA = jazzy
$(GAZEBO)/installed $(HARMONIC)/installed: %/installed: %/conda-meta/history setup.py requirements.txt
	printf '[egg_info]\negg_base = %s\n' $(abspath $*) > $*/setup.cfg
	DIST_EXTRA_CONFIG=$(abspath $*)/setup.cfg $*/bin/python -m pip install --quiet \
		--root-user-action=ignore --editable ".[$(ROS_EXTRA)]" hypothesis psutil "pytest<9.1"
	touch $@
