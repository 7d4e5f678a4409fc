"""Repeats each logged push in MuJoCo, from the estimated state just before it."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.modes import Walk
from adp_core.policy import Policy
from adp_core.state import Mode, MotorCommand, RobotState
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.outcomes import recovery_time
from adp_experiments.logs.pushes import FoundPush
from adp_recording.arrays import Columns, Recording
from adp_sim.conditions import Conditions
from adp_sim.push import MAX_DV, Push
from adp_sim.robot import SimRobot
from adp_sim.world import PHYSICS_STEP, STEPS_PER_CONTROL

LEAD = 0.06
"""Seconds before the push at which the simulation starts."""
LENGTH = 4.0
"""Seconds after it at which it ends."""
_BLOW = 0.02
"""Seconds. A shorter push is applied as a change of velocity, as the benchmark's is."""


@dataclass(frozen=True)
class Resimulation:
    """One row for each control step, up to a fall."""

    time: Array
    """Seconds, on the log's clock."""
    velocity_error: Array
    """m/s forward and left, of the centre of mass from the command."""
    tilt: Array
    angular_momentum: Array
    """kg m^2/s, world frame."""
    fell: bool
    recovery_time: float | None


def resimulate(
    recording: Recording, estimate: Estimate, pushes: Sequence[FoundPush], conditions: Conditions
) -> Iterator[Resimulation | None]:
    """One for each push, in order. None for one that met the robot outside walk.

    The log's policy runs with the memory that it had then, and without guards.
    """
    policy, steps = recording.log.policy(), recording.steps
    walking, walk, done = recording.steps_in(Mode.WALK), None, 0
    for push in pushes:
        first = int(recording.step_before(np.array(push.time - LEAD)))
        for row in range(done, first):
            walk = (walk or Walk(policy, None)) if walking[row] else None
            if walk is not None:
                walk.step(_state(steps, row), steps["velocity"][row])
        done = first
        if walk is None or not walking[first]:
            yield None
            continue
        robot = _place(recording, estimate, conditions, policy, first)
        yield _run(robot, copy.deepcopy(walk), push, recording, first)


def _state(steps: Columns, row: int) -> RobotState:
    names = ("quaternion", "gyro", "accelerometer", "joint_pos", "joint_vel", "joint_torque")
    return RobotState(steps["time"][row], steps["tick"][row], *(steps[n][row] for n in names))


def _place(
    recording: Recording, estimate: Estimate, conditions: Conditions, policy: Policy, step: int
) -> SimRobot:
    steps, states, time = recording.steps, recording.states, recording.steps["time"][step]
    # The two rows around the moment, averaged, have a third of the noise of the step's own state.
    after = min(max(int(np.searchsorted(states.time, time)), 1), len(states.time) - 1)
    around, row = slice(after - 1, after + 1), estimate.row(time)
    robot = SimRobot(conditions, pose=policy.default_pose)
    qpos, qvel = robot.data.qpos, robot.data.qvel
    qpos[3:7], qpos[7:] = estimate.quaternion[row], states.joint_pos[around].mean(axis=0)
    qvel[:3], qvel[3:6] = estimate.pelvis_velocity[row], states.gyro[around].mean(axis=0)
    qvel[6:] = states.joint_vel[around].mean(axis=0)
    mujoco.mj_kinematics(robot.model, robot.data)
    qpos[2] -= robot.foot_heights.min()
    mujoco.mj_forward(robot.model, robot.data)
    held = (
        steps[name][step - 1].astype(float) for name in ("joint_target", "stiffness", "damping")
    )
    robot.drives.apply(MotorCommand(*held))
    return robot


def _run(
    robot: SimRobot, walk: Walk, found: FoundPush, recording: Recording, first: int
) -> Resimulation:
    steps, start = recording.steps, recording.steps["time"][first]
    walking = recording.steps_in(Mode.WALK)
    push_step = round((found.time - start) / PHYSICS_STEP)
    rows, step, fell = [], first, False
    for count in range(round((LEAD + LENGTH) / CONTROL_PERIOD)):
        # The operator's commands are those of the log, for as long as the robot walked there.
        if count and step + 1 < len(walking) and walking[step + 1]:
            step += 1
        wanted = steps["velocity"][step]
        command = walk.step(robot.sense(), wanted)
        time, heading, (x, y, _) = start + robot.time, robot.heading, robot.com_velocity
        cos, sin = math.cos(heading), math.sin(heading)
        _, qx, qy, _ = robot.quaternion
        tilt = math.acos(max(1 - 2 * (qx * qx + qy * qy), -1.0))
        error = (cos * x + sin * y - wanted[0], cos * y - sin * x - wanted[1])
        rows.append((time, *error, tilt, *robot.angular_momentum))
        before = push_step - count * STEPS_PER_CONTROL
        if 0 <= before < STEPS_PER_CONTROL:
            if before:
                robot.step(command, before)
            robot.push(_as_push(found, robot))
            robot.step(command, STEPS_PER_CONTROL - before)
        else:
            robot.step(command, STEPS_PER_CONTROL)
        if fell := robot.fall() is not None:
            break
    table = np.array(rows)
    after = table[table[:, 0] >= found.time, 1:3]
    recovery = None if fell else recovery_time(after, CONTROL_PERIOD)
    return Resimulation(table[:, 0], table[:, 1:3], table[:, 3], table[:, 4:], fell, recovery)


def _as_push(found: FoundPush, robot: SimRobot) -> Push:
    impulse = min(found.impulse, 0.5 * MAX_DV * g1.NOMINAL_MASS)
    if found.duration < _BLOW:
        return Push(direction=found.direction, dv=impulse / robot.model.body_subtreemass[0])
    return Push(direction=found.direction, force=impulse / found.duration, duration=found.duration)
