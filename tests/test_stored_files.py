"""A policy file and a log as the release of each format version wrote them."""

from pathlib import Path

import numpy as np
import pytest

from adp_cli.main import main
from adp_core import g1
from adp_core.policy import Policy
from adp_core.state import Mode
from adp_recording.arrays import read_log
from adp_recording.log import Log

SAMPLES = Path(__file__).with_name("samples")
LOG = SAMPLES / "log-1.mcap"


def test_a_policy_file_of_version_1_runs():
    policy, pose = Policy.load(SAMPLES / "policy-1.onnx"), g1.STANDARD.pose
    target, memory = policy.step([1, 0, 0, 0], [0, 0, 0], pose, [0] * 29, [0.4, 0, 0], [0])
    assert (policy.variants, memory[0]) == ((5, 6), pytest.approx(0.3))
    np.testing.assert_allclose(target, pose + 0.02, atol=1e-6)


def test_a_log_of_version_1_opens_whole():
    log, recording = Log(LOG), read_log(LOG)
    assert (log.policy().variants, log.settings().ramp_time) == ((5, 6), 0.5)
    assert (len(recording.states.time), len(recording.events), recording.problems) == (551, 6, [])
    assert (len(recording.truth["time"]), len(recording.true_pushes["time"])) == (55, 1)
    steps = list(log.steps())
    assert [step.mode for step in steps] == [Mode.STAND] * 35 + [Mode.WALK] * 15 + [Mode.DAMP] * 5
    assert [step.balancing for step in steps] == [step.mode is Mode.WALK for step in steps]
    assert all(step.state.motor_enabled.all() and not step.inputs.guardian_trip for step in steps)
    assert (steps[40].velocity, steps[34].command.stiffness[5]) == ((0.2, 0, 0), 250)


def test_its_replay_says_that_the_controller_has_changed(capsys, tmp_path):
    assert main(["replay", str(LOG)]) == 1
    assert "the controller has changed since this log was recorded" in capsys.readouterr().err
    assert main(["report", str(LOG), "-o", str(tmp_path / "report.html")]) == 0
