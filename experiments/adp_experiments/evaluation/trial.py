"""One trial of the push benchmark, through the real controller."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.control_settings import GUARDS, ControlSettings
from adp_core.controller import Controller
from adp_core.policy import Policy
from adp_core.state import Inputs, MotorCommand, Velocity
from adp_experiments.evaluation.effort import Effort
from adp_experiments.evaluation.motion import Track
from adp_sim.conditions import Conditions
from adp_sim.push import Push
from adp_sim.robot import SimRobot, Substeps
from adp_sim.world import PHYSICS_STEP, STEPS_PER_CONTROL

PUSH_TIMES = (2.0, 3.0)
"""The push comes between these, in seconds."""
AFTER_PUSH = 10.0
"""Seconds."""


class CommandedWalk:
    """A robot that is put on the floor in its pose and follows one command."""

    def __init__(
        self,
        policy: Policy,
        conditions: Conditions,
        command: Velocity,
        seed: Sequence[int],
        *,
        guards: bool = True,
        contact_is_fall: bool = True,
    ) -> None:
        self.robot = SimRobot(conditions, seed=seed, pose=policy.default_pose)
        # A policy has to be measured on a variant before it can list it.
        settings = ControlSettings(disabled_guards=("variant",) if guards else GUARDS)
        self._controller = Controller(policy, settings)
        self._controller.start_walking(self.robot.sense(), -CONTROL_PERIOD)
        self._inputs = Inputs(velocity=command)
        self._tolerated = None if contact_is_fall else "contact"
        self._command: MotorCommand | None = None
        self._until_control = 0
        self.fall: str | None = None
        """`height`, `tilt`, `contact`, or `guard:` and a guard's name."""
        self.track = Track()
        self.substeps: list[Substeps] = []

    def run(self, seconds: float, watch: Callable[[SimRobot], ArrayLike] | None = None) -> Array:
        """Go on for `seconds`, or to a fall. `track` and `substeps` then hold this stretch.

        Returns what `watch` saw at the end of each control period.
        """
        seen = []
        robot, controller = self.robot, self._controller
        self.track, self.substeps = Track(), []
        self.track.add(robot.time, robot)
        left = round(seconds / PHYSICS_STEP)
        while left and self.fall is None:
            if not self._until_control:
                self._command = controller.step(robot.sense(), self._inputs, robot.time)
                self._until_control = STEPS_PER_CONTROL
            steps = min(left, self._until_control)
            robot.step(self._command, steps)
            left -= steps
            self._until_control -= steps
            self.track.add(robot.time, robot)
            self.substeps.append(robot.substeps)
            if watch:
                seen.append(watch(robot))
            if controller.trip:
                self.fall = f"guard:{controller.trip.name}"
            elif (fall := robot.fall()) != self._tolerated:
                self.fall = fall
        return np.array(seen)


@dataclass(frozen=True)
class PushTrial:
    conditions: Conditions
    command: Velocity
    dv: float
    """m/s."""
    direction: float | None
    """Degrees. None: the seed picks one."""
    seed: tuple[int, ...]
    push_duration: float = 0.0
    """Seconds. If not 0, the impulse comes as a force on the torso."""
    guards: bool = True
    contact_is_fall: bool = True


@dataclass(frozen=True)
class Recovery:
    """Measures of the time after a push that the robot survived."""

    recovery_time: float
    """Seconds."""
    velocity_error: float
    """m/s."""
    floor_space: float
    """m from where the push came, until the robot had recovered."""
    peak_power: float
    """W."""
    peak_joint_speed: float
    """rad/s."""
    time_at_torque_limit: float
    """Seconds."""
    last_step: float
    """Seconds from the push to the end of the last step: 0 if the robot took none."""


def run_trial(policy: Policy, trial: PushTrial) -> Recovery | str:
    """The recovery, or the cause of the fall."""
    rollout = push_walking_robot(policy, trial)
    rollout.run(AFTER_PUSH)
    if rollout.fall:
        return rollout.fall
    motion, effort = rollout.track.between(), Effort(rollout.substeps)
    recovery_time = motion.recovery_time(trial.command)
    return Recovery(
        recovery_time=recovery_time,
        velocity_error=float(motion.errors(trial.command).mean()),
        floor_space=motion.reach(recovery_time),
        peak_power=effort.peak_power(),
        peak_joint_speed=float(np.abs(effort.speed).max()),
        time_at_torque_limit=effort.time_at_limit(rollout.robot.drives),
        last_step=float(np.concatenate(effort.swings()).max(initial=0.0)),
    )


def push_walking_robot(policy: Policy, trial: PushTrial) -> CommandedWalk:
    """The trial up to the start of its push."""
    rng = np.random.default_rng([*trial.seed, 1])
    when, anywhere = rng.uniform(*PUSH_TIMES), rng.uniform(0, 360)
    rollout = CommandedWalk(
        policy,
        trial.conditions,
        trial.command,
        [*trial.seed, 2],
        guards=trial.guards,
        contact_is_fall=trial.contact_is_fall,
    )
    rollout.run(when)
    direction = anywhere if trial.direction is None else trial.direction
    if trial.push_duration:
        force = g1.NOMINAL_MASS * trial.dv / trial.push_duration
        rollout.robot.push(Push(direction=direction, force=force, duration=trial.push_duration))
    else:
        rollout.robot.push(Push(direction=direction, dv=trial.dv))
    return rollout
