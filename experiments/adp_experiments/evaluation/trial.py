"""One trial of the push benchmark, through the real controller."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adp_core.constants import Array
from adp_core.control_settings import GUARDS, ControlSettings
from adp_core.policy import Policy
from adp_core.state import Inputs, MotorCommand, Velocity
from adp_experiments.evaluation.effort import Effort
from adp_experiments.evaluation.motion import Track
from adp_experiments.simulation import Simulation
from adp_sim.conditions import Conditions
from adp_sim.push_kinds import PushKind
from adp_sim.robot import SimRobot, Substeps

PUSH_TIMES = (2.0, 3.0)
"""The push comes between these, in seconds."""


class CommandedWalk:
    """A robot that is put on the floor in its pose and follows one command."""

    def __init__(
        self,
        policy: Policy,
        conditions: Conditions,
        command: Velocity,
        seed: Sequence[int],
        guards: bool = True,
        contact_is_fall: bool = True,
    ) -> None:
        # A policy has to be measured on a variant before it can list it.
        settings = ControlSettings(disabled_guards=("variant",) if guards else GUARDS)
        self._simulation = Simulation(policy, conditions, settings, seed)
        self._simulation.inputs, self.robot = Inputs(velocity=command), self._simulation.robot
        self._tolerated = None if contact_is_fall else "contact"
        self.fall: str | None = None
        """`height`, `tilt`, `contact`, or `guard:` and a guard's name."""

    @property
    def command(self) -> MotorCommand | None:
        """The controller's latest."""
        return self._simulation.command

    def run(self, seconds: float, watch: Callable[[SimRobot], ArrayLike] | None = None) -> Array:
        """Go on for `seconds`, or to a fall. `track` and `substeps` then hold this stretch.

        Returns what `watch` saw at the end of each control period.
        """
        robot, seen = self.robot, []
        self.track, self.substeps = Track(), list[Substeps]()
        self.track.add(robot.time, robot)
        for _ in self._simulation.run(0.0 if self.fall else seconds):
            self.track.add(robot.time, robot)
            self.substeps.append(robot.substeps)
            if watch:
                seen.append(watch(robot))
            trip = self._simulation.controller.trip
            if (fall := f"guard:{trip.name}" if trip else robot.fall()) not in (
                None,
                self._tolerated,
            ):
                self.fall = fall
                break
        return np.array(seen)


@dataclass(frozen=True)
class PushTrial:
    conditions: Conditions
    command: Velocity
    kind: PushKind
    sizes: tuple[float, ...]
    """The trial is played once for each. They share the walk before the push."""
    direction: float | None
    """Degrees. None: the seed picks one."""
    seed: tuple[int, ...]
    """Its last number is the trial's."""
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


def run_trial(policy: Policy, trial: PushTrial) -> list[Recovery | str]:
    """For each size: the recovery, or the cause of the fall."""
    return [_recover(walk, trial) for walk in pushed_walks(policy, trial)]


def _recover(walk: CommandedWalk, trial: PushTrial) -> Recovery | str:
    walk.run(trial.kind.watch)
    if walk.fall:
        return walk.fall
    motion, effort = walk.track.between(), Effort(walk.substeps)
    recovery_time = motion.recovery_time(trial.command)
    return Recovery(
        recovery_time=recovery_time,
        velocity_error=float(motion.errors(trial.command).mean()),
        floor_space=motion.reach(recovery_time),
        peak_power=effort.peak_power(),
        peak_joint_speed=float(np.abs(effort.speed).max()),
        time_at_torque_limit=effort.time_at_limit(walk.robot.drives),
        last_step=float(np.concatenate(effort.swings()).max(initial=0.0)),
    )


def pushed_walks(policy: Policy, trial: PushTrial) -> Iterator[CommandedWalk]:
    """For each size, the trial up to the start of its push."""
    rng = np.random.default_rng([*trial.seed, 1])
    when, anywhere = rng.uniform(*PUSH_TIMES), rng.uniform(0, 360)
    walk = CommandedWalk(
        policy,
        trial.conditions,
        trial.command,
        [*trial.seed, 2],
        trial.guards,
        trial.contact_is_fall,
    )
    walk.run(when)
    direction = anywhere if trial.direction is None else trial.direction
    walk.run(0.0)  # Forgets the track, which need not be copied.
    for number, size in enumerate(trial.sizes, 1):
        pushed = walk if number == len(trial.sizes) else copy.deepcopy(walk)
        pushed.robot.push(trial.kind.push(size, direction, trial.seed[-1]))
        yield pushed
