"""Repeats each logged push in MuJoCo, from the estimated state just before it."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Literal

import mujoco
import numpy as np

from adp_core import frames
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.modes import Walk
from adp_core.state import MotorCommand, RobotState
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.outcomes import settling_time
from adp_experiments.logs.pushes import FoundPush
from adp_experiments.measures import runs
from adp_experiments.simulation import ClosedLoop
from adp_recording.arrays import Recording
from adp_sim.conditions import Conditions
from adp_sim.push import MAX_DV, REFERENCE_MASS, Push
from adp_sim.robot import SimRobot

LEAD = 0.06
"""Seconds before the push at which the simulation starts."""
LENGTH = 4.0
"""Seconds after it at which it ends."""
_SENSED = ("quaternion", "gyro", "accelerometer", "joint_pos", "joint_vel", "joint_torque")
_IMPACT = 0.02
"""Seconds. A shorter push is applied as a change of velocity, as the benchmark's is."""


@dataclass(frozen=True)
class PushResponse:
    """The motion around a push, one row for each control period."""

    time: Array
    """Seconds from the start of the push."""
    velocity_error: Array
    """m/s forward and left, of the centre of mass from the command."""
    tilt: Array
    angular_momentum: Array
    """kg m^2/s, world frame."""


@dataclass(frozen=True)
class Resimulation(PushResponse):
    outcome: Literal["recovered", "upright", "fell"]
    recovery_time: float | None


def resimulate(
    recording: Recording, estimate: Estimate, pushes: Sequence[FoundPush], conditions: Conditions
) -> Iterator[Resimulation | None]:
    """One for each push, in order. None for one that came while the policy was not in control.

    The log's policy runs with the memory that it had then, and without guards.
    """
    policy, steps = recording.log.policy(), recording.steps
    active, walk, done = steps["balancing"], None, 0
    for push in pushes:
        first = int(recording.step_before(np.array(push.time - LEAD)))
        for row in range(done, first):
            walk = (walk or Walk(estimate.build, policy, None)) if active[row] else None
            if walk is not None:
                state = RobotState(*(steps[name][row] for name in ("time", "tick", *_SENSED)))
                walk.step(state, steps["velocity"][row])
        done = first
        if walk is None or not active[first]:
            yield None
            continue
        robot = SimRobot(conditions, pose=policy.default_pose)
        _place(robot, recording, estimate, first)
        # The operator's commands are those of the log, for as long as the policy ran there.
        commands = steps["velocity"][first : first + runs(active[first:])[0][1]]
        yield _Rerun(robot, copy.deepcopy(walk), commands).with_push(push, steps["time"][first])


def _place(robot: SimRobot, recording: Recording, estimate: Estimate, step: int) -> None:
    """Put `robot` into the state of `step`, holding the command of the step before."""
    steps, states, time = recording.steps, recording.states, recording.steps["time"][step]
    # The two rows around the moment, averaged, have a third of the noise of the step's own state.
    after = min(max(int(np.searchsorted(states.time, time)), 1), len(states.time) - 1)
    around, row = slice(after - 1, after + 1), estimate.row(time)
    qpos, qvel, slots = robot.data.qpos, robot.data.qvel, robot.build.slots
    qpos[3:7], qpos[7:] = estimate.quaternion[row], states.joint_pos[around, slots].mean(axis=0)
    qvel[:3], qvel[3:6] = estimate.pelvis_velocity[row], states.gyro[around].mean(axis=0)
    qvel[6:] = states.joint_vel[around, slots].mean(axis=0)
    mujoco.mj_kinematics(robot.model, robot.data)
    qpos[2] -= robot.foot_heights.min()
    mujoco.mj_forward(robot.model, robot.data)
    held = (steps[name][step - 1] for name in ("joint_target", "stiffness", "damping"))
    robot.drives.apply(MotorCommand(*np.array(list(held), float)))


class _Rerun(ClosedLoop):
    """The policy alone, given one velocity of `commands` in each step and then the last."""

    def __init__(self, robot: SimRobot, walk: Walk, commands: Array) -> None:
        super().__init__(robot)
        self._walk, self._commands, self._rows = walk, commands, list[tuple[float, ...]]()

    def control(self) -> MotorCommand:
        robot, wanted = self.robot, self._commands[min(len(self._rows), len(self._commands) - 1)]
        error = frames.in_heading_frame(robot.com_velocity, robot.heading) - wanted[:2]
        self._rows.append(
            (robot.time, *error, frames.tilt(robot.quaternion), *robot.angular_momentum)
        )
        return self._walk.step(robot.sense(), wanted)

    def with_push(self, found: FoundPush, start: float) -> Resimulation:
        """`start` is the time on the log's clock at which the robot was placed."""
        robot = self.robot
        list(self.run(found.time - start))
        robot.push(_as_push(found, robot))
        fell = any(robot.fall() for _ in self.run(LEAD + LENGTH - robot.time))
        table = np.array(self._rows)
        time, error = start + table[:, 0] - found.time, table[:, 1:3]
        recovery = None if fell else settling_time(error[time >= 0], CONTROL_PERIOD)
        outcome: Final = "fell" if fell else "upright" if recovery is None else "recovered"
        return Resimulation(time, error, table[:, 3], table[:, 4:], outcome, recovery)


def _as_push(found: FoundPush, robot: SimRobot) -> Push:
    impulse = min(found.impulse, 0.5 * MAX_DV * REFERENCE_MASS)
    if found.duration < _IMPACT:
        return Push(direction=found.direction, dv=impulse / robot.model.body_subtreemass[0])
    return Push(direction=found.direction, force=impulse / found.duration, duration=found.duration)
