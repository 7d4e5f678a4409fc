"""Repeats each logged push in MuJoCo, from the estimated state just before it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final, Literal

import mujoco
import numpy as np

from adp_core import frames
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.modes import Walk
from adp_core.policy import Policy
from adp_core.state import MotorCommand, RobotState
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.outcomes import settling_time
from adp_experiments.logs.pushes import FoundPush
from adp_experiments.measures import runs
from adp_experiments.simulation import ClosedLoop
from adp_recording.arrays import Recording
from adp_sim.conditions import Conditions
from adp_sim.push import Push
from adp_sim.robot import SimRobot
from adp_sim.world import STEPS_PER_CONTROL

LEAD, _SWELLING = 0.06, 0.15
"""The simulation starts these seconds, and this share of its duration, before the push."""
LENGTH = 4.0
"""Seconds after the push's end at which the simulation ends."""
_IN_TRANSIT = 11
"""Control periods that outlast the longest delay."""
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


@dataclass(frozen=True)
class Start:
    """All that is needed to repeat one push, without the log."""

    time: float
    """Seconds on the log's clock."""
    qpos: Array
    qvel: Array
    walk: Walk
    """The policy, with the memory that it had then."""
    sent: list[MotorCommand]
    """The last commands, of which some had not yet reached the motors."""
    velocities: Array
    """The operator's command in each step from then on, for as long as the policy ran."""


class PolicyFollower:
    """Runs a log's policy on its recorded states, segment after segment, to have its memory."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._done = policy, -np.inf
        self._walk: Walk | None = None

    def starts(
        self, recording: Recording, estimate: Estimate, pushes: Sequence[FoundPush], then: float
    ) -> list[Start | None]:
        """None for a push that came while the policy was not in control.

        Afterwards it goes on to the time `then`, which must lie before the next segment's pushes.
        """
        if not len(recording.steps["time"]):
            return [None] * len(pushes)
        starts = []
        for push in pushes:
            step = self._advance(recording, estimate, push.time - LEAD - _SWELLING * push.duration)
            walk = copy.deepcopy(self._walk) if recording.steps["balancing"][step] else None
            starts.append(_start(recording, estimate, step, walk, push) if walk else None)
        if then < np.inf:
            self._advance(recording, estimate, then)
        return starts

    def _advance(self, recording: Recording, estimate: Estimate, time: float) -> int:
        """Run the steps before the one in force at `time`, and return that one's row."""
        steps, end = recording.steps, int(recording.step_before(np.array(time)))
        first = int(np.searchsorted(steps["time"], self._done))
        # The memory begins anew whenever the policy is given the motors.
        if len(idle := np.flatnonzero(~steps["balancing"][first:end])):
            self._walk, first = None, first + int(idle[-1]) + 1
        for row in range(first, end):
            self._walk = self._walk or Walk(estimate.build, self._policy, None)
            state = RobotState(*(steps[name][row] for name in ("time", "tick", *_SENSED)))
            self._walk.step(state, steps["velocity"][row])
        self._done = max(self._done, steps["time"][end])
        return end


def _start(
    recording: Recording, estimate: Estimate, step: int, walk: Walk, push: FoundPush
) -> Start:
    steps, states, time = recording.steps, recording.states, recording.steps["time"][step]
    # The two rows around the moment, averaged, have a third of the noise of the step's own state.
    after = min(max(int(np.searchsorted(states.time, time)), 1), len(states.time) - 1)
    around, row, slots = slice(after - 1, after + 1), estimate.row(time), estimate.build.slots
    angles, speeds = (v[around, slots].mean(axis=0) for v in (states.joint_pos, states.joint_vel))
    qpos = np.concatenate([np.zeros(3), estimate.quaternion[row], angles])
    qvel = np.concatenate([estimate.pelvis_velocity[row], states.gyro[around].mean(axis=0), speeds])
    sent = [
        MotorCommand(
            *(steps[name][at].astype(float) for name in ("joint_target", "stiffness", "damping"))
        )
        for at in range(max(step - _IN_TRANSIT, 0), step)
    ]
    rows = slice(step, int(recording.step_before(np.array(push.end + LENGTH))) + 1)
    velocities = steps["velocity"][rows][: runs(steps["balancing"][rows])[0][1]].copy()
    return Start(float(time), qpos, qvel, walk, sent, velocities)


def resimulate(
    start: Start, push: FoundPush, conditions: Conditions, length: float = LENGTH
) -> Resimulation:
    """The log's policy runs without guards, until `length` seconds after the push's end."""
    robot = SimRobot(conditions)
    # These steps leave the last commands in transit, and the sensors with a past.
    for command in start.sent:
        _place(robot, start)
        robot.step(command, STEPS_PER_CONTROL)
    _place(robot, start)
    return _Rerun(robot, replace(start, walk=copy.deepcopy(start.walk))).with_push(push, length)


def _place(robot: SimRobot, start: Start) -> None:
    """With the lower foot on the floor."""
    robot.data.qpos[:], robot.data.qvel[:] = start.qpos, start.qvel
    mujoco.mj_kinematics(robot.model, robot.data)
    robot.data.qpos[2] -= robot.foot_heights.min()
    mujoco.mj_forward(robot.model, robot.data)


class _Rerun(ClosedLoop):
    """The policy alone, given one of the velocities in each step and then the last."""

    def __init__(self, robot: SimRobot, start: Start) -> None:
        super().__init__(robot)
        self._walk, self._commands, self._rows = (
            start.walk,
            start.velocities,
            list[tuple[float, ...]](),
        )
        self._log_clock = start.time - robot.time

    def control(self) -> MotorCommand:
        robot, wanted = self.robot, self._commands[min(len(self._rows), len(self._commands) - 1)]
        error = frames.in_heading_frame(robot.com_velocity, robot.heading) - wanted[:2]
        self._rows.append(
            (robot.time, *error, frames.tilt(robot.quaternion), *robot.angular_momentum)
        )
        return self._walk.step(robot.sense(), wanted)

    def with_push(self, found: FoundPush, length: float) -> Resimulation:
        robot, pushed_at = self.robot, found.time - self._log_clock
        list(self.run(pushed_at - robot.time))
        robot.push(_as_push(found, robot))
        fell = any(robot.fall() for _ in self.run(found.duration + length))
        table = np.array(self._rows)
        time, error = table[:, 0] - pushed_at, table[:, 1:3]
        recovery = None if fell else settling_time(error[time >= 0], CONTROL_PERIOD, found.duration)
        outcome: Final = "fell" if fell else "upright" if recovery is None else "recovered"
        return Resimulation(time, error, table[:, 3], table[:, 4:], outcome, recovery)


def _as_push(found: FoundPush, robot: SimRobot) -> Push:
    push = found.as_force()
    if found.duration < _IMPACT:
        return Push(direction=push.direction, dv=push.impulse / robot.model.body_subtreemass[0])
    return push
