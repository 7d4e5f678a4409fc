"""The task: symmetry, pushes, randomisation and resets."""

import numpy as np
import pytest
import torch

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_training import symmetry
from adp_training.config import Pushes, Rewards, TrainConfig
from adp_training.engines.table import Table
from adp_training.features import DYNAMICS, KINEMATICS, Features
from adp_training.task import rewards
from adp_training.task.chance import Chance
from adp_training.task.pushes import SECTORS, PushCurriculum
from adp_training.trainer import Trainer

PLAIN = dict.fromkeys(
    ["hand_mass", "torso_mass", "delay", "sensor_noise", "floor_softness"], (0, 0)
)
PLAIN |= dict.fromkeys(["mass_scale", "gain_scale", "motor_strength", "gear_friction"], (1, 1))
PLAIN |= dict.fromkeys(["torso_shift", "slope", "attitude_bias", "gyro_bias", "encoder_offset"], 0)
PLAIN |= {"variants": [5], "floor_friction": (1, 1)}


def task_of(count=12, **settings):
    return Trainer(TrainConfig(environments=count, **settings), None).task


def reflect(mirror, values):
    return values[list(mirror.index)] * torch.tensor(mirror.sign)[:, None]


def test_every_weight_has_a_term_and_every_term_a_weight():
    terms = {
        n for n, f in vars(rewards).items() if getattr(f, "__module__", "") == rewards.__name__
    }
    assert {name for name in terms if name[0] != "_"} == set(Rewards.model_fields)


def test_a_mirrored_robot_sees_and_earns_the_mirrored_thing():
    """The physics knows nothing of the declared mirrors, so this checks each of their signs."""
    task, generator = task_of(robots=PLAIN), torch.Generator().manual_seed(0)
    table, observation, every = task.engine.table, task.observation, list(range(g1.NUM_JOINTS))
    table.base_pos[2] += 0.03
    table.joint_vel.normal_(generator=generator)
    table.base_spin.normal_(generator=generator)
    task.pushes.time_left.fill_(1.5)
    task.inputs.normal_(generator=generator)
    action = torch.randn(23, 12, generator=generator)
    for mirror, field in [
        (symmetry.VECTOR, table.base_pos),
        (symmetry.SCALAR + symmetry.SPIN, table.base_quat),
        (symmetry.VECTOR, table.base_vel),
        (symmetry.SPIN, table.base_spin),
        (symmetry.joints(every), table.joint_pos),
        (symmetry.joints(every), table.joint_vel),
        (symmetry.COMMAND, task.commands.command),
        (observation.mirror, task.inputs),
        (observation.action_mirror, action),
    ]:
        field[:, 6:] = reflect(mirror, field[:, :6])
    table.sole_impulse.zero_()
    for _ in range(3):
        reward, _ = task.step(action)

    # The vendor's robot is symmetric only to within a few millimetres and grams.
    handedness = len(observation.mirror) - observation.memory_size - 1
    task.inputs[handedness] = 0
    for mirror, values in (
        (observation.mirror, task.inputs),
        (task.privileged_mirror, task.privileged),
    ):
        error = (reflect(mirror, values[:, :6]) - values[:, 6:]).abs().median(dim=1).values
        assert (error <= 0.1 * values.abs().mean(1) + 1e-3).all()
    assert (reward[:6] - reward[6:]).abs().median() < 0.02


def test_targets_stay_within_the_controllers_bounds_and_wrists_are_held():
    task = task_of()
    for action in -1e3, 1e3:
        targets = task.observation.act(task.inputs, torch.full((23, 12), action))[0][:, 0].numpy()
        expected = (g1.TARGET_LOWER if action < 0 else g1.TARGET_UPPER).copy()
        expected[g1.joints_of("wrist")] = 0
        np.testing.assert_allclose(targets, expected, atol=1e-5)


def test_a_locked_waist_is_neither_driven_nor_moved():
    task = task_of(robots={"variants": [6, 12], "gear_friction": (1, 1)})
    assert len(task.observation.active) == 21
    for _ in range(15):
        task.step(torch.randn(21, 12, generator=torch.Generator().manual_seed(1)))
        assert task.engine.table.joint_pos[13:15].abs().max() < 0.04


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_blown_up_robot_is_counted_and_restarted_and_leaks_nothing(engine, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    task, features, seen = task_of(engine=engine), Features(DYNAMICS + KINEMATICS), []
    task.engine.table.base_spin[0, 4] = float("nan")
    for step in range(3):
        reward, fell = task.step(torch.zeros(23, 12), lambda s, _: seen.append(features(s)))
        assert fell.nonzero().flatten().tolist() == ([4] if step == 0 else [])
        for values in reward, seen[-1], task.inputs, task.privileged:
            assert values.isfinite().all()
    assert task.blow_ups == 1
    assert task.engine.table.base_pos[2, 4] > 0.7


def test_robots_are_drawn_over_the_configured_ranges_without_disturbing_motion():
    task = task_of(600)
    table, before = task.engine.table, task.engine.table.results.clone()
    task.population.redraw()
    assert torch.equal(table.results, before)
    assert table.delay.unique().tolist() == list(range(7))
    assert 0.4 <= table.friction.min() < 0.42 < 1.18 < table.friction.max() <= 1.2
    assert len(table.armature[0].unique()) == 2
    slope = (-table.gravity[2] / GRAVITY).clamp(max=1).acos()
    assert 0.09 < slope.max() < 0.106
    assert 0.4 < (slope < 1e-3).float().mean() < 0.6


def test_levels_settle_where_the_wanted_share_survives():
    """A pretend robot that falls at once from any change of velocity over its sector's limit."""
    count = 2000
    table, chance = Table(count), Chance(0, count)
    table.friction.fill_(0.8)
    pushes = PushCurriculum(Pushes(force_share=0, pace=20), table, chance)
    heading, fell = torch.tensor([[0.0], [1.0]]).expand(2, count), chance.zeros() > 0
    for _ in range(3000):
        table.base_vel.zero_()
        pushes.advance(heading, fell)
        size = table.base_vel.norm(dim=0)
        fell = size > torch.where(table.base_vel[1] > 0.92 * size, 1.5, 3.0)
    # Testing pushes are 0.75 to 1.15 levels, so 70 % are under 1.03 levels.
    expected = torch.tensor([1.5, 3, 3, 3, 3]) / 1.03
    torch.testing.assert_close(pushes.levels[:SECTORS], expected, rtol=0.08, atol=0)


def test_a_force_delivers_the_impulse_of_its_level():
    table, chance = Table(200), Chance(0, 200)
    table.friction.fill_(0.8)
    config = Pushes(force_share=1, first_level=2, testing_share=1, pace=0, interval=(9, 9))
    pushes, impulse = PushCurriculum(config, table, chance), 0
    for _ in range(200):
        pushes.advance(torch.ones(2, 200), chance.zeros() > 0)
        impulse = impulse + table.push_force * CONTROL_PERIOD
    levels = impulse.norm(dim=0) / g1.NOMINAL_MASS / 2
    assert 0.75 <= levels.min() < 0.78 < 1.12 < levels.max() <= 1.15
    assert not table.base_vel.any()
