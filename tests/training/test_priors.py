"""The priors, and adding one."""

import sys

import numpy as np
import pytest
import torch

from adp_core.g1 import STANDARD
from adp_training import features, priors
from adp_training.config import PriorSettings, TrainConfig
from adp_training.features import DYNAMICS, KINEMATICS, Features
from adp_training.priors import prior_class
from adp_training.priors.adp import prior_reward
from adp_training.randomness import RandomSource
from adp_training.references.windows import ReferenceWindows
from adp_training.snapshot import Snapshot
from adp_training.trainer import Trainer

NOBODY = torch.zeros(64, dtype=torch.bool)


def make(references, count=64, **settings):
    torch.manual_seed(0)
    settings = PriorSettings(**settings)
    return prior_class(settings.kind)(
        settings, references, RandomSource(torch.Generator().manual_seed(0), count)
    )


def walking(references, step):
    """64 robots that follow references exactly, from different clips and phases."""
    rng = np.random.default_rng(0)
    clips = rng.integers(len(references.lengths), size=64)
    starts = (np.cumsum(references.lengths) - references.lengths)[clips]
    phases = (rng.integers(100, size=64) + step) % references.lengths[clips]
    return Snapshot.from_rows(STANDARD, torch.tensor(references.frames[starts + phases]).T)


def spoiled(snapshot, field):
    getattr(snapshot, field).add_(0.5 + torch.randn_like(getattr(snapshot, field)))
    return snapshot


def test_the_rewards_of_both_losses():
    score = torch.tensor([-3.0, -1, 0, 1, 2])
    assert prior_reward(score, "least_squares").tolist() == [0, 0, 0.75, 1, 0.75]
    torch.testing.assert_close(prior_reward(score, "cross_entropy"), -(1 - score.sigmoid()).log())


def test_a_window_holds_the_last_frames_of_one_episode(references):
    prior = make(references, window=4, features=["com_velocity"])
    for step in range(8):
        snapshot = walking(references, 0)
        snapshot.com_vel[2] = (step + 1) * 0.25
        prior.reward(snapshot, (torch.arange(64) == 1) & (step == 4))
    assert prior.windows[:2, 2::3].tolist() == [[5, 6, 7, 8], [6, 6, 7, 8]]


@pytest.mark.parametrize(
    ("settings", "seen", "unseen"),
    [
        ({"kind": "adp"}, "momentum", "joint_pos"),
        ({"kind": "adp", "loss": "cross_entropy", "gradient_penalty": 5}, "momentum", "joint_pos"),
        ({"kind": "adp", "features": ["foot_force", "command"]}, "foot_load", "momentum"),
        ({"kind": "amp"}, "joint_pos", "momentum"),
        ({"kind": "pointwise"}, "momentum", "joint_pos"),
    ],
)
def test_a_prior_prefers_references_in_its_own_features_alone(references, settings, seen, unseen):
    prior = make(references, batch=64, learning_rate=3e-3, **settings)

    def rewards(field):
        for step in range(8):
            snapshot = walking(references, step)
            reward = prior.reward(spoiled(snapshot, field) if field else snapshot, NOBODY)
        return reward

    for _ in range(15):
        rewards(seen)
        prior.update()
    assert rewards(None).mean() > rewards(seen).mean() + 0.1
    assert torch.equal(rewards(unseen), rewards(None))


@pytest.mark.parametrize("names", [DYNAMICS, KINEMATICS])
def test_features_ignore_where_the_robot_is_and_which_way_it_faces(references, names):
    before, after = walking(references, 0), walking(references, 0)
    turn = torch.tensor([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
    for name in "com_vel", "momentum", "momentum_rate", "foot_load", "base_vel":
        setattr(after, name, turn @ getattr(after, name))
    for name in "base_pos", "foot_pos":
        setattr(after, name, turn @ getattr(after, name))
    after.base_pos[0] += 5
    after.foot_pos[:, 0] += 5
    w, x, y, z = before.base_quat
    after.base_quat = torch.stack([w - z, x - y, y + x, z + w]) / 2**0.5
    torch.testing.assert_close(Features(names)(after), Features(names)(before), atol=1e-4, rtol=0)


def test_windows_come_from_the_nearest_commands_clip_and_distances_are_the_least(references):
    windows = ReferenceWindows(references, Features(DYNAMICS), 3)
    asked = torch.tensor([[0.39, 0.01, 0.0, 2.0, 0.0]]).expand(2000, 5)
    clip = windows.draw(asked, RandomSource(torch.Generator().manual_seed(0), 1)).unique(dim=0)
    np.testing.assert_allclose(clip[:, 16:19] * 0.7, [[0.4, 0, 0]] * len(clip), atol=1e-6)
    assert len(clip) in references.lengths
    others = torch.randn(10, 66, generator=torch.Generator().manual_seed(0))
    expected = torch.cdist(others, clip).amin(1) / 66**0.5
    windows.distance(others, -asked[:10])
    torch.testing.assert_close(windows.distance(others, asked[:10]), expected)


def test_the_constant_adds_its_weight_to_every_step_that_is_survived(references):
    rollouts = []
    for prior in {"kind": "none"}, {"kind": "constant", "weight": 0.6}:
        config = TrainConfig(environments=16, ppo={"rollout": 80}, prior=prior)
        trainer = Trainer(config, references)
        trainer.iterate()
        rollouts.append(trainer.ppo)
    plain, paid = rollouts
    assert plain.done.any()
    torch.testing.assert_close(paid.reward - plain.reward, 0.6 * (1 - plain.done))


def test_the_manuals_new_feature_and_new_prior_each_take_one_file(
    references, tmp_path, monkeypatch, pytestconfig
):
    page = (pytestconfig.rootpath / "docs" / "study.md").read_text()
    for package, name in (features, "height"), (priors, "level"):
        code = page.partition(f"# {package.__name__.replace('.', '/')}/{name}.py")[2]
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.py").write_text(code.partition("```")[0])
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path / name)])
        monkeypatch.delitem(sys.modules, f"{package.__name__}.{name}", raising=False)
    monkeypatch.setattr(features, "FEATURES", dict(features.FEATURES))
    features.import_features()
    config = TrainConfig(
        environments=16,
        prior={"features": ["momentum", "pelvis_height"], "batch": 16},
        second_prior={"kind": "level"},
    )
    trainer = Trainer(config, references)
    trainer.iterate()
    assert trainer.task.priors["prior"].windows.shape == (16, 8 * 4)
    assert 0.1 < trainer.report()["second_prior/reward"] < 1
