"""The manual's table of builds, and its example of a new one."""

import re
from pathlib import Path

import pytest

from adp_core import g1
from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_benchmark
from adp_experiments.scenario import load_scenario
from adp_experiments.sim2sim import run_scenario
from adp_sim.conditions import Conditions
from adp_sim.robot import SimRobot

PAGE = (Path(__file__).parents[2] / "docs" / "robots.md").read_text()


def test_the_table_has_every_builds_figures():
    rows = re.findall(r"^\| (\d+) \| (\d+) \| .* \| (\d+) \| .* \| ([\d.]+) \|$", PAGE, re.M)
    assert {int(variant): tuple(map(float, rest)) for variant, *rest in rows} == {
        variant: (len(build.joints), build.motors.torque_limit[0], round(build.mass, 1))
        for variant, build in g1.BUILDS.items()
    }


def test_the_example_of_a_new_build_is_simulated_and_driven(monkeypatch):
    build = eval(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], dict(vars(g1)))
    monkeypatch.setitem(g1.BUILDS, build.variant, build)
    conditions = Conditions(variant=build.variant)
    model = SimRobot(conditions).model
    assert (model.nu, model.actuator("left_knee_joint").forcerange[1]) == (27, 160)
    assert model.body_mass.sum() == pytest.approx(build.mass, abs=0.01)
    settings = BenchSettings(sizes=[1], trials=1, directions=[90])
    assert run_benchmark(Policy.load(), conditions, settings, workers=1).levels[0].success.rate == 1


@pytest.mark.parametrize("variant", g1.BUILDS)
def test_a_shipped_policy_passes_the_default_scenario_on_every_build(variant):
    scenario = load_scenario()
    scenario = scenario.model_copy(update={"conditions": scenario.conditions.but(variant=variant)})
    verdict = run_scenario(Policy.load(variant=variant), scenario)
    assert [check for check in verdict.checks if not check.passed] == []
