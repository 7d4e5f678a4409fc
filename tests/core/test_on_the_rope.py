"""The controller and the shipped policy in MuJoCo: stopping, hoisting, and an IMU that is askew."""

import re

import mujoco
import numpy as np
import pytest

from adp_core import frames, g1, legs
from adp_core.control_settings import ControlSettings
from adp_core.controller import Controller
from adp_core.policy import Policy
from adp_core.state import Inputs, Mode, MotorCommand, Request
from adp_sim.conditions import REALISTIC
from adp_sim.push import Push
from adp_sim.robot import SimRobot


class Lab:
    def __init__(self, seed=0, conditions=REALISTIC, hanging=False, **settings):
        self.robot = SimRobot(conditions, seed=seed, hanging=hanging)
        policy = Policy.load(variant=conditions.variant)
        self.controller, self.events = Controller(policy, ControlSettings(**settings)), []
        if not hanging:
            self.controller.start_walking(self.robot.sense(), -0.02)

    def run(self, seconds, request=None, gantry=None, held=None, **inputs):
        """Returns the top speed (m/s) of a foot against the pelvis. `held` replaces our command."""
        robot, top = self.robot, 0.0
        feet = [robot.model.body(link).id for link in robot.build.foot_links]
        if gantry:
            robot.gantry.do(gantry)
        for _ in range(round(seconds / 0.02)):
            before = robot.data.xpos[feet] - robot.position
            command = self.controller.step(robot.sense(), Inputs(request, **inputs), robot.time)
            robot.step(held or command, 10)
            moved = robot.data.xpos[feet] - robot.position - before
            top, request = max(top, np.linalg.norm(moved, axis=1).max() / 0.02), None
            self.events += self.controller.events
            assert self.controller.trip is None
        return top


@pytest.mark.parametrize(("seed", "variant"), [(0, 5), (1, 5), (2, 5), (3, 4), (4, 6), (5, 18)])
def test_stand_from_walk_takes_a_shove_on_a_slack_rope_and_does_not_kick_when_hoisted(
    seed, variant
):
    lab = Lab(seed, REALISTIC.but(variant=variant))
    lab.run(2.0, gantry="slacken", velocity=(0.45, 0, 0))
    lab.run(3.0, Request.STAND)
    lab.robot.push(Push(direction=seed * 90, force=150, duration=0.2))
    for _ in range(40):
        lab.run(0.1)
        assert (lab.robot.gantry.tension, lab.robot.fall()) == (0, None)
    assert lab.run(9.0, gantry="hoist") < 0.8
    assert lab.controller.ready and lab.robot.foot_heights.min() > 0.05
    lab.run(3.0, gantry="lower")
    lab.run(0.1, Request.WALK)
    assert lab.controller.mode is Mode.WALK


def test_a_halted_robot_is_hoisted_without_kicking():
    lab = Lab()
    lab.run(1.5, gantry="slacken", velocity=(0.45, 0, 0))
    lab.run(2.5, guardian_lost=True)
    assert lab.run(6.0, gantry="hoist") < 0.8
    assert (lab.controller.mode, lab.controller.balancing) == (Mode.STAND, False)


def test_a_robot_that_is_set_down_again_at_once_balances_again():
    lab = Lab()
    lab.run(1.0, Request.STAND)
    lab.run(0.6, gantry="hoist")
    assert not lab.controller.balancing
    lab.run(4.0, gantry="slacken")
    assert lab.controller.balancing and lab.robot.gantry.tension == 0
    assert lab.robot.fall() is None


@pytest.mark.parametrize("bend", [0.0, 0.1, 0.669])
def test_a_stiff_robot_on_its_feet_is_neither_released_nor_moved(bend):
    build, lab = g1.STANDARD, Lab(hanging=True)
    pose = build.pose * (bend / 0.669)
    held = MotorCommand(pose, build.stand_stiffness, build.stand_damping)
    lab.run(3.0, gantry="lower", held=held)
    assert lab.robot.foot_forces[:, 2].sum() > 200
    for request in (Request.RELEASE, Request.STAND):
        lab.run(0.02, request, held=held)
        assert lab.events[-1].kind == "refusal"


@pytest.mark.parametrize(("seed", "degrees"), [(2, 5), (2, 7)])
def test_an_imu_that_is_askew_is_noticed_and_the_trim_that_is_named_brings_rest(seed, degrees):
    askew = REALISTIC.but(imu_bias=degrees)
    lab = Lab(seed, askew, hanging=True)
    lab.run(2.5, Request.STAND)
    lab.run(2.5, gantry="lower")
    lab.run(0.02, Request.WALK, "release")
    assert "imu_trim" in lab.events[-1].message
    lab.run(5.0)
    assert lab.controller.halt.name == "imu_level"
    roll, pitch = re.search(r"roll: (\S+), pitch: (\S+)}", lab.controller.halt.message).groups()
    assert np.hypot(float(roll), float(pitch)) == pytest.approx(degrees, abs=0.7)

    lab = Lab(seed, askew, imu_trim={"roll": float(roll), "pitch": float(pitch)})
    lab.run(6.0)
    assert lab.controller.halt is None and np.hypot(*lab.robot.position[:2]) < 0.15


@pytest.mark.parametrize("uphill", [0, 90, 180])
def test_a_slope_is_not_taken_for_such_an_imu(uphill):
    lab = Lab(conditions=REALISTIC.but(slope=5, slope_direction=uphill))
    lab.run(5.0)
    assert lab.controller.halt is None


@pytest.mark.parametrize("seed", range(5))
def test_the_feet_are_where_mujoco_has_them(seed):
    build, rng, robot = g1.STANDARD, np.random.default_rng(seed), SimRobot()
    robot.data.qpos[3:7] = (turn := rng.normal([5, 0, 0, 0])) / np.linalg.norm(turn)
    robot.data.qpos[7:] = build.pose + rng.uniform(-0.25, 0.25, 29)
    mujoco.mj_kinematics(robot.model, robot.data)
    feet = legs.feet(build, frames.up_vector(robot.quaternion), robot.data.qpos[7:])
    for foot, side in zip(feet, ("left", "right"), strict=True):
        hip, ankle = (robot.data.body(f"{side}_{n}_link") for n in ("hip_pitch", "ankle_roll"))
        assert foot.up == pytest.approx(ankle.xmat[6:], abs=1e-6)
        assert foot.depth == pytest.approx(hip.xpos[2] - ankle.xpos[2], abs=0.06)


def test_stands_ankle_roll_gain_is_one_that_is_used_on_hardware():
    for build in g1.BUILDS.values():
        assert all(40 <= gain <= 150 for gain in build.stand_stiffness[[5, 11]])
