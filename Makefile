# make demo    runs a foggy video through the node and writes the result to demo-output/
# make test    runs every check: `make lint`, and then `make pytest`
# make setup   only creates .venv, with the packages for an NVIDIA GPU. The other two targets include it
#
# A sourced ROS 2 installation is used. Without one, ROS comes from wheels.

# A sourced ROS was built for the system's Python. The wheels support versions up to .python-version.
MAX_PYTHON_VERSION := $(shell cat .python-version)
CHECK_WHEEL_SUPPORT = -c "import sys; sys.exit(sys.version_info[:2] > (3, $(MAX_PYTHON_VERSION:3.%=%)))"
PYTHON := $(or $(if $(ROS_DISTRO),,$(shell python3 $(CHECK_WHEEL_SUPPORT) || command -v python$(MAX_PYTHON_VERSION))),python3)
VENV = .venv
BIN = $(VENV)/bin
ROS = $(or $(ROS_DISTRO),wheels)

# pip compiles nothing, so each module's first import must cache its bytecode. Many container images
# disable that, and every subprocess of the tests would then compile PyTorch again.
unexport PYTHONDONTWRITEBYTECODE

# Each setup step creates its stamp file last, so an interrupted step runs again.
STAMPS = $(VENV)/done

# pip writes INSTALLER when an installation is complete, but also treats a package without it as installed.
REMOVE_INCOMPLETE_METADATA = for package in $(VENV)/lib/*/site-packages/*.dist-info; do \
	test -e "$$package/INSTALLER" || rm -rf "$$package"; done
PIP_INSTALL = PYTHONWARNINGS="ignore:Editable installation" $(BIN)/python -m pip install --quiet --no-compile $(NUMPY_PIN)

ifdef ROS_DISTRO
VENV_OPTIONS = --system-site-packages
# ROS's compiled modules were built against the system's NumPy.
NUMPY_PIN = numpy==$(shell $(PYTHON) -c "import numpy; print(numpy.__version__)")
endif

# The training package requires Python 3.12, and Humble has 3.10. This is expanded only inside recipes,
# when the virtual environment exists, so it tests the Python that runs the checks.
TRAINING_SUPPORTED = $(shell $(BIN)/python -c "import sys; sys.exit(sys.version_info < (3, 12))" && echo yes)
SKIP_TRAINING = echo "Skipping the training package: it requires Python 3.12, and $(VENV) has $$($(BIN)/python -V)."

.PHONY: demo test lint pytest setup setup-lint setup-test
.NOTPARALLEL:

demo: setup
	$(BIN)/python -m demo street

test: lint pytest

lint: setup-lint
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy $(if $(TRAINING_SUPPORTED),,dyolo_ros benchmarks demo tools)
	$(BIN)/lint-imports --no-cache --no-logo
	$(if $(TRAINING_SUPPORTED),$(BIN)/lint-imports --no-cache --no-logo --config importlinter-training.toml)

pytest: setup-test
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=2 --dist=loadgroup \
		$(if $(TRAINING_SUPPORTED),,--ignore=test/training)
	@$(if $(TRAINING_SUPPORTED),,$(SKIP_TRAINING))

setup: $(STAMPS)/package $(if $(ROS_DISTRO),,$(STAMPS)/ros-wheels)
	@$(BIN)/python tools/install_gpu_packages.py $(NUMPY_PIN)

setup-lint: setup $(STAMPS)/dev

setup-test: setup-lint $(STAMPS)/tensorrt $(if $(ROS_DISTRO),,$(STAMPS)/optional-messages)

$(STAMPS)/venv-$(ROS):
	$(if $(wildcard $(STAMPS)/venv-*),$(error $(VENV) was created for another ROS \
		($(patsubst $(STAMPS)/venv-%,%,$(wildcard $(STAMPS)/venv-*)), now $(ROS)). Remove it, and run make again))
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 10) and \
		'dyolo_ros requires Python 3.10 or later. Select one: make PYTHON=python$(MAX_PYTHON_VERSION)')"
ifdef ROS_DISTRO
	@$(PYTHON) -c "import rclpy, vision_msgs" || { echo "ROS $(ROS) is sourced, but lacks the module above." \
		"Run: sudo apt install ros-$(ROS)-vision-msgs, then: make PYTHON=/usr/bin/python3"; exit 1; }
else
	@test "$$(uname -sm)" = "Linux x86_64" || { echo "ROS 2 has wheels only for Linux on x86-64." \
		"Source a ROS 2 installation, and run make again."; exit 1; }
	@$(PYTHON) $(CHECK_WHEEL_SUPPORT) || { echo "ROS 2 has no wheels for a Python after $(MAX_PYTHON_VERSION)." \
		"Install python$(MAX_PYTHON_VERSION) with its headers, and run make again."; exit 1; }
endif
	@$(REMOVE_INCOMPLETE_METADATA)
	$(PYTHON) -m venv $(VENV_OPTIONS) $(VENV)
	$(PIP_INSTALL) "pip>=24"
	@mkdir -p $(STAMPS) && touch $@

$(STAMPS)/package: setup.py $(addprefix requirements/,vehicle.txt report.txt video.txt demo.txt) $(STAMPS)/venv-$(ROS)
	@$(REMOVE_INCOMPLETE_METADATA)
	$(PIP_INSTALL) --editable ".[report,video]" -r requirements/demo.txt
	@touch $@

$(STAMPS)/ros-wheels: requirements/ros.txt $(wildcard tools/message_packages/* dyolo_ros/messages/definitions/*/*)
	@$(REMOVE_INCOMPLETE_METADATA)
	$(PIP_INSTALL) -r requirements/ros.txt
	tools/message_packages/build.sh $(VENV) vision_msgs tf2_msgs
	@touch $@

$(STAMPS)/optional-messages: $(STAMPS)/ros-wheels
	tools/message_packages/build.sh $(VENV) foxglove_msgs autoware_perception_msgs tier4_perception_msgs
	@touch $@

$(STAMPS)/dev: requirements/dev.txt training/pyproject.toml
	@$(REMOVE_INCOMPLETE_METADATA)
	@$(if $(TRAINING_SUPPORTED),echo "Installing the training package. PyTorch requires several GB.",$(SKIP_TRAINING))
	$(PIP_INSTALL) -r requirements/dev.txt $(if $(TRAINING_SUPPORTED),--editable ./training)
	@touch $@

$(STAMPS)/tensorrt: tools/tensorrt_bindings.py
	$(BIN)/python $<
	@touch $@
