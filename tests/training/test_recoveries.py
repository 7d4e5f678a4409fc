"""Recoveries obey the rigid body's equations and limits, and are drawn for pushed robots."""

import numpy as np
import pytest
import torch

from adp_cli.main import main
from adp_core.constants import CONTROL_PERIOD as DT
from adp_core.constants import GRAVITY
from adp_core.g1 import STANDARD
from adp_training.features import Features
from adp_training.randomness import RandomSource
from adp_training.references.body import RigidBody
from adp_training.references.generate import generate_references
from adp_training.references.recovery import REACH, Disturbance, RecoverySolver
from adp_training.references.store import ReferenceSet
from adp_training.references.stride import FRICTION, PEAK_FORCE, StrideSolver, gait_for
from adp_training.references.windows import PUSHED, ReferenceWindows

BODY = RigidBody(STANDARD)
WEIGHT = BODY.mass * GRAVITY
CASES = {
    "standing, chest": ((0, 0, 0), Disturbance(3, np.array([80.0, 0, 0]), np.array([0, 0, 0.3]))),
    "turning, shoulder": (
        (0.6, 0, 0.5),
        Disturbance(25, np.array([-30.0, 50, 0]), np.array([0, 0.14, 0.38])),
    ),
    "backing, velocity": ((-0.4, 0.2, 0), Disturbance(12, np.array([-80.0, -40, 0]), None)),
}


@pytest.fixture(scope="module")
def solver():
    return RecoverySolver(BODY)


@pytest.fixture(scope="module", params=CASES)
def case(request, solver):
    command, push = CASES[request.param]
    command = np.array(command, float)
    stride = StrideSolver(BODY, *gait_for(command)).solve(command)
    return stride, push, solver.solve(stride, push)


@pytest.fixture(scope="module")
def recovering(narrow_commands):
    return generate_references(narrow_commands, STANDARD, 1, recoveries=6)


def test_a_recovery_takes_the_whole_push_and_obeys_newtons_equation(case):
    stride, push, motion = case
    sudden = BODY.mass * (motion.velocity[:, 0] - stride.velocity[:, push.knot])
    np.testing.assert_allclose(sudden + motion.push_force.sum(1) * DT, push.impulse, atol=1e-6)
    forces = motion.force.sum(0) + motion.push_force - [[0], [0], [WEIGHT]]
    np.testing.assert_allclose(BODY.mass * np.diff(motion.velocity) / DT, forces, atol=1e-6)
    mean_velocity = (motion.velocity[:, 1:] + motion.velocity[:, :-1]) / 2
    np.testing.assert_allclose(np.diff(motion.position) / DT, mean_velocity, atol=0.06)


def test_a_recovery_obeys_eulers_equation(case):
    _, push, motion = case
    turn = np.zeros(3) if push.lever is None else np.cross(push.lever, push.impulse)
    np.testing.assert_allclose(motion.push_moment.sum(1) * DT, turn, atol=1e-6)
    middle = (motion.position[:, 1:] + motion.position[:, :-1]) / 2
    moments = np.cross(motion.contact_point - middle, motion.force, axis=1).sum(0)
    # Forces change within a knot, so their means give the moment only to within a few N m.
    gained = np.cumsum(moments + motion.push_moment, axis=1) * DT
    np.testing.assert_allclose(motion.momentum[:, 1:] - motion.momentum[:, :1], gained, atol=0.25)


def test_forces_stay_in_the_cones_under_soles_that_rest_within_reach(case):
    *_, motion = case
    normal, shear = motion.force[:, 2], np.linalg.norm(motion.force[:, :2], axis=1)
    assert normal.min() > -1e-3 and normal.max() < PEAK_FORCE * WEIGHT + 1e-3
    assert (shear <= FRICTION * normal + 1e-3).all()
    loaded = normal > 0.2 * WEIGHT
    firm = loaded[:, :-2] & loaded[:, 1:-1] & loaded[:, 2:]
    soles = motion.soles[:, :3, 1:-2]
    assert np.abs(np.diff(motion.soles)[..., 1:-1]).max(1)[firm].max() < 1e-9
    assert np.abs(soles[:, 2][firm]).max() < 1e-9
    off_centre = np.linalg.norm(motion.contact_point[..., 1:-1] - soles, axis=1)
    assert off_centre[firm].max() < np.hypot(*BODY.half_sole) + 1e-6
    legs = np.linalg.norm(motion.position[:, 1:-2] - soles, axis=1)
    assert legs[firm].max() < BODY.height + REACH + 0.015


def test_a_recovery_ends_on_its_command_and_upright(case):
    stride, _, motion = case
    velocity = (motion.velocity[0] + 1j * motion.velocity[1]) * np.exp(-1j * motion.attitude[2])
    assert abs(velocity[-15:].mean() - complex(*stride.command[:2])) < 0.3
    assert np.abs(motion.attitude[:2, -1]).max() < 0.15


def test_a_push_that_cannot_be_taken_gives_no_recovery(solver):
    stride = StrideSolver(BODY, *gait_for(np.zeros(3))).solve(np.zeros(3))
    assert (
        solver.solve(stride, Disturbance(0, np.array([400.0, 0, 0]), np.array([0, 0, 0.4]))) is None
    )


def test_a_pushed_robot_is_compared_with_recoveries_that_have_its_error(recovering):
    assert 3 <= len(recovering.lengths) - recovering.strides <= 6
    features, random = Features(["error"]), RandomSource(torch.Generator().manual_seed(0), 1)
    windows = ReferenceWindows(recovering, features, 1)
    angles = torch.linspace(0, 6.28, 200)
    ways = torch.stack([angles.cos(), angles.sin()], 1)
    drawn = {
        size: windows.draw(torch.cat([torch.zeros(200, 3), size * ways], 1), random)[:, :2] * 0.5
        for size in (0.9 * PUSHED, 1.5)
    }
    assert drawn[0.9 * PUSHED].norm(dim=1).max() < 0.05
    assert (drawn[1.5] * ways).sum(1).mean() > 0.6


def test_a_set_with_recoveries_is_stored_plotted_and_filmed(recovering, tmp_path, capsys):
    recovering.save(tmp_path / "set.npz")
    assert ReferenceSet.load(tmp_path / "set.npz", STANDARD).strides == recovering.strides
    shown = ["reference", f"prior.references={tmp_path / 'set.npz'}"]
    assert main([*shown, "--plot", str(tmp_path / "set.png")]) == 0
    assert main([*shown, "--clips", "999"]) == 2
    assert "by numbers from 0 to" in capsys.readouterr().err
    short = ReferenceSet(STANDARD, np.array([3]), recovering.frames[:3], 1)
    short.save(tmp_path / "set.npz")
    assert main([*shown, "--video", str(tmp_path / "set.gif")]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"set.npz", "set.png", "set.gif"}
