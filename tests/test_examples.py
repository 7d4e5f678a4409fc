"""The scripts in examples/, as a user runs them. test_processes.py drives the square."""

import re
import runpy
from pathlib import Path

import pytest
import torch

from adp_core.policy import Policy
from adp_experiments.scenario import Scenario
from adp_experiments.sim2sim import run_scenario

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_benchmark_policy(example):
    assert example("benchmark_policy.py").count("67 N s: 100% survived") == 2


def test_read_log(example, tmp_path):
    events = [
        {"at": 0, "request": "stand"},
        {"at": 1, "gantry": "lower"},
        {"at": 3.5, "request": "walk", "gantry": "release"},
        {"at": 5, "push": {"force": 200, "duration": 0.2, "direction": "left"}},
    ]
    run_scenario(Policy.load(), Scenario(duration=8, events=events), log=tmp_path / "run.mcap")
    (impulse,) = re.findall(r"(\d+) N s, recovered", example("read_log.py", tmp_path / "run.mcap"))
    assert int(impulse) == pytest.approx(40, abs=6)


def test_add_reward(example, monkeypatch):
    torch.set_num_threads(1)
    # This takes the example's term out of the module again.
    monkeypatch.setattr("adp_training.task.rewards.arm_speed", None, raising=False)
    assert float(re.search(r"arm_speed: (\S+)", example("add_reward.py"))[1]) < 0
