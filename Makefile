# The wheels of rclpy and ONNX Runtime end at the Python that this file names.
PYTHON ?= $(or $(shell command -v python$(file <.python-version)),python3)
VENV ?= .venv

# The environment brings its own ROS. A sourced installation would shadow it.
unexport PYTHONPATH AMENT_PREFIX_PATH ROS_DISTRO RMW_IMPLEMENTATION _ROS_WHEELS_BOOTSTRAP_COMPLETE

# Without cached bytecode, every process that a test starts would compile PyTorch's modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test

# Both go on if the encoder cannot be fetched, as the node does.
demo: $(VENV)/.package
	-$(VENV)/bin/vmde fetch
	$(VENV)/bin/vmde demo -o demo $(ARGS)

test: $(VENV)/.tools
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	-$(VENV)/bin/vmde fetch
	$(VENV)/bin/pytest --numprocesses 2 --dist loadgroup $(ARGS)

SOURCES = setup.py requirements-dev.txt $(wildcard vmde_ros/kernels/src/*)

$(VENV)/.package: $(SOURCES) | $(VENV)/.created
	$(VENV)/bin/pip install --quiet --constraint requirements-dev.txt --editable '.[ros,test]'
	touch $@

# In one step, so that the kernels are built once. Most of PyTorch's modules are never imported.
$(VENV)/.tools: $(SOURCES) | $(VENV)/.created
	$(VENV)/bin/pip install --quiet --no-compile --requirement requirements-dev.txt \
		--editable '.[ros,test,export]'
	$(VENV)/bin/python tools/build_tf2_msgs.py
	touch $(VENV)/.package $@

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade pip
	touch $@
