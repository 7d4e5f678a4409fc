BIN := .venv/bin
RECIPE := pyproject.toml constraints.txt scripts/setup.sh

.PHONY: sim test setup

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

.venv/.sim-ready: $(RECIPE)
	scripts/setup.sh robot,ros
	touch $@

.venv/.all-ready: $(RECIPE)
	scripts/setup.sh robot,ros,train,dev
	touch $@ .venv/.sim-ready
