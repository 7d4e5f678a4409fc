"""The gentle scenario that stands between a policy and a real robot."""

import numpy as np
import pytest

from adp_core.policy import Policy
from adp_core.policy_format import parse_model
from adp_experiments import fitness
from adp_export.writer import write_policy


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "adp" / "verdicts"


def test_the_verdict_is_remembered_for_one_policy_on_one_variant(cache, monkeypatch):
    policy = Policy.load(variant=4)
    assert fitness.unfit(policy, 4) is None
    monkeypatch.setattr(fitness, "ProcessPoolExecutor", lambda *_: 1 / 0)
    assert fitness.unfit(policy, 4) is None
    with pytest.raises(ZeroDivisionError):
        fitness.unfit(policy, 5)
    (verdict,) = cache.iterdir()
    verdict.write_bytes(verdict.read_bytes()[:5])
    with pytest.raises(ZeroDivisionError):
        fitness.unfit(policy, 4)


def test_a_policy_with_gains_that_cannot_carry_the_robot_is_unfit(tmp_path):
    shipped = Policy.load()
    limp = write_policy(
        parse_model(shipped.data),
        tmp_path / "limp.onnx",
        variants=[5],
        command_ranges=shipped.command_ranges,
        provenance={},
        stiffness=np.ones(29),
        damping=np.zeros(29),
        default_pose=shipped.default_pose,
    )
    assert fitness.unfit(limp, 5).startswith(("fall", "guard"))
