"""`adp train --init`."""

import numpy as np
import pytest
import torch

from adp_cli.main import main
from adp_core.g1 import BUILDS
from adp_core.policy import Policy
from adp_export.writer import sample_inputs, targets_of
from adp_training.checkpoint import Checkpoint
from adp_training.config import TrainConfig
from adp_training.publish import export_checkpoint
from adp_training.schedule import reward_weights

TINY = "environments=16 threads=1 ppo.rollout=4 ppo.minibatches=2 prior.kind=none init.warm_up=128"


def tune(folder, policy, *words):
    return main(["train", "--init", str(policy), "--run", str(folder), *TINY.split(), *words])


def targets(policy):
    return targets_of(policy.step_batch, policy.memory_size, sample_inputs())


def test_a_policy_moves_little_and_only_once_the_critic_has_warmed_up(tmp_path):
    shipped, first, second = Policy.load(), tmp_path / "first", tmp_path / "second"
    (tmp_path / "lab.yaml").write_text("floor_friction: 0.3")
    words = "--conditions", str(tmp_path / "lab.yaml")
    assert tune(first, "shipped", "init.warm_up=127", "steps=128", *words) == 0
    saved = Checkpoint.load(first)
    assert saved.config.robots.floor_friction[0] == 0.3
    own = TrainConfig(**shipped.provenance["config"])
    assert reward_weights(saved.config, 0) == reward_weights(own, own.steps)
    assert saved.state["ppo"]["weights"]["critic_soap.squares"].any()
    saved.state["levels"][:] = 2.5
    held = export_checkpoint(saved, first / "policy.onnx")
    np.testing.assert_allclose(targets(held), targets(shipped), atol=1e-5)
    assert held.provenance["config"]["init"]["sha256"] == shipped.sha256
    assert str(shipped.path.parent).encode() not in held.data

    assert tune(second, held.path, "steps=192") == tune(second, held.path, "steps=256") == 0
    saved = Checkpoint.load(second)
    assert (saved.state["steps"], saved.config.robots.floor_friction[0]) == (256, 0.3)
    torch.testing.assert_close(saved.state["levels"], torch.full_like(saved.state["levels"], 2.5))
    moved = targets(export_checkpoint(saved, second / "policy.onnx")) - targets(shipped)
    assert 1e-5 < np.abs(moved).max() < 0.05


def test_a_policy_carries_over_to_a_build_with_fewer_joints(tmp_path):
    shipped, words = Policy.load(), ("init.warm_up=127", "steps=128", "robots.variants=[4]")
    assert tune(tmp_path, shipped.path, *words) == 0
    fewer, slots = (
        export_checkpoint(Checkpoint.load(tmp_path), tmp_path / "4.onnx"),
        BUILDS[4].slots,
    )
    assert fewer.variants == (4,)
    # In a first step, joints that rest in their pose tell the network nothing.
    *imu, angles, speeds, command = sample_inputs()[0]
    angles, speeds = (np.float32(BUILDS[4].to_slots(v[:, slots])) for v in (angles, speeds))
    theirs, ours = (
        p.step_batch(*imu, angles, speeds, command, np.tile(p.initial_memory(), (len(angles), 1)))[
            0
        ]
        for p in (shipped, fewer)
    )
    np.testing.assert_allclose(ours[:, slots], theirs[:, slots], atol=1e-4)


@pytest.mark.parametrize(
    ("policy", "setting", "message"),
    [
        ("shipped", "actor.hidden=[64]", "another actor.hidden than its own"),
        ("shipped", "actor.traces=[0.1,0.2,0.3]", "another actor.traces"),
        ("shipped", "robots.gains.knee=[50,2]", "another robots.gains"),
        ("shipped", "steps=100", "more than init.warm_up"),
        ("tests/samples/policy-1.onnx", "seed=0", "holds no training recipe"),
        ("README.md", "seed=0", "not an ONNX file"),
    ],
)
def test_what_cannot_be_continued_is_refused(
    tmp_path, capsys, policy, setting, message, pytestconfig
):
    source = policy if policy == "shipped" else pytestconfig.rootpath / policy
    assert tune(tmp_path / "run", source, setting) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
