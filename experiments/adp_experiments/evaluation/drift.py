"""How far the live odometry strays from the simulator's truth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from adp_core.constants import CONTROL_PERIOD
from adp_core.odometry import Odometer
from adp_core.policy import Policy
from adp_core.state import STILL, Inputs, Velocity
from adp_experiments.scenario import Cue, Scenario
from adp_experiments.scenario_run import ScenarioRun
from adp_sim.conditions import Conditions
from adp_sim.push import Push

SPEED, YAW_RATE = 0.5, 0.5
"""m/s and rad/s."""
_LONGEST_LEG = 120.0
"""Seconds."""


@dataclass(frozen=True)
class Drift:
    worst: float
    """m: the largest horizontal error on the way."""
    deviations: float
    """The largest error, in standard deviations as the odometry stated them at that time."""
    fell: bool


class Course:
    """A robot that starts in walk. Its legs of the way end by the truth."""

    def __init__(self, policy: Policy, conditions: Conditions, seed: int) -> None:
        events = (Cue(at=0, velocity=STILL),)
        scenario = Scenario(duration=1, seed=seed, conditions=conditions, events=events)
        self._run = ScenarioRun(policy, scenario, None, hanging=False)
        self._run.odometer, self._robot = Odometer(), self._run.robot
        self.drift = Drift(0.0, 0.0, False)
        self.wait(1.0)

    def wait(self, seconds: float, velocity: Velocity = STILL) -> None:
        end = self._robot.time + seconds
        self._until(velocity, lambda: self._robot.time >= end)

    def straight(self, metres: float, speed: float = SPEED) -> Drift:
        start = self._robot.position[:2]
        return self._until(
            (speed, 0, 0), lambda: math.dist(self._robot.position[:2], start) >= metres
        )

    def square(self, side: float) -> Drift:
        for _ in range(4):
            self.straight(side)
            self.wait(math.pi / 2 / YAW_RATE, (0, 0, YAW_RATE))
        return self.drift

    def shove(self, push: Push, velocity: Velocity = STILL) -> Drift:
        self.wait(1.0, velocity)
        self._robot.push(push)
        self.wait(4.0, velocity)
        return self.drift

    def _until(self, velocity: Velocity, done: Callable[[], bool]) -> Drift:
        run, robot = self._run, self._robot
        for _ in range(round(_LONGEST_LEG / CONTROL_PERIOD)):
            if self.drift.fell or done():
                return self.drift
            truth = robot.position
            list(run.period(Inputs(velocity=velocity)))
            assert run.motion is not None
            error = float(np.linalg.norm((run.motion.position - truth)[:2]))
            self.drift = Drift(
                max(self.drift.worst, error),
                max(self.drift.deviations, error / math.sqrt(run.motion.pose_variance[0])),
                robot.fall() is not None,
            )
        raise TimeoutError("the robot does not follow its command")
