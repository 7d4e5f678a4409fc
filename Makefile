BIN := .venv/bin
RECIPE := pyproject.toml constraints.txt scripts/setup.sh

.PHONY: sim test setup workspace

# The default push scenario, through the ROS 2 node, DDS and the MuJoCo bridge.
sim: .venv/.sim-ready
	$(BIN)/adp launch scenario:=default

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile
	scripts/check_wheel.sh

# Everything: training, the robot's side and the checks.
setup: .venv/.all-ready

# With a ROS 2 sourced: the package for `ros2 launch`.
workspace: .venv/.sim-ready
	cd ros2_ws && colcon build

.venv/.sim-ready: $(RECIPE)
	scripts/setup.sh robot
	touch $@

.venv/.all-ready: $(RECIPE)
	scripts/setup.sh robot,train,dev
	touch $@ .venv/.sim-ready
