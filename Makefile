# Needs Python 3.10 or newer and nothing else: each target builds the virtual environment that it runs in.
PYTHON ?= python3

# A sourced ROS installation would mix its packages and libraries into those environments.
unexport PYTHONPATH
ifdef ROS_DISTRO
unexport LD_LIBRARY_PATH RMW_IMPLEMENTATION
endif

NODE_TESTS = $(wildcard test/test_node*.py)
HAS_RCLPY_WHEEL = from packaging.tags import sys_tags; \
	wheels = {f"cp3{minor}-cp3{minor}-manylinux_2_28_x86_64" for minor in range(10, 15)}; \
	raise SystemExit(wheels.isdisjoint(map(str, sys_tags())))

.PHONY: demo demo-live test lint test-library test-node benchmark clean

demo: .venv-demo/ready
	.venv-demo/bin/mola-lo demo

demo-live: .venv-ros/ready
	test/on-loopback .venv-ros/bin/python -m benchmarks.live $(ARGS)

test: lint test-library test-node

lint: .venv-dev/ready
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

test-library: .venv-dev/ready
	.venv-dev/bin/pytest $(addprefix --ignore=,$(NODE_TESTS))

# rclpy's wheels restart every Python process in their environment, so they get one of their own.
test-node: .venv-dev/ready
	@if .venv-dev/bin/python -c '$(HAS_RCLPY_WHEEL)'; then \
		$(MAKE) --no-print-directory .venv-ros/ready && \
		AMENT_PREFIX_PATH="$(CURDIR)/.venv-ros" test/on-loopback .venv-ros/bin/pytest $(NODE_TESTS); \
	else \
		echo "Skipped the node's tests: rclpy has wheels only for CPython 3.10 to 3.14 on x86-64 Linux with glibc 2.28+."; \
	fi

benchmark: .venv-benchmark/ready
	.venv-benchmark/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv-demo .venv-dev .venv-ros .venv-benchmark build dist *.egg-info

.venv-dev/ready: EXTRAS = [dev]
.venv-ros/ready: EXTRAS = [ros,test]
.venv-benchmark/ready: EXTRAS = [benchmark]
# KISS-ICP has no wheel for a later Python, and its source package does not build.
.venv-benchmark/ready: PYTHON = PYENV_VERSION=3.13 python3.13
.venv-%/ready: setup.py
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.$(EXTRAS)'
	touch $@
