"""Measures of a robot that follows one command and is not pushed."""

import math
from dataclasses import dataclass

import numpy as np

from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.policy import Policy
from adp_core.state import Velocity
from adp_experiments.evaluation.effort import Effort
from adp_experiments.evaluation.trial import CommandedWalk
from adp_sim.conditions import Conditions
from adp_sim.robot import Touch
from adp_sim.world import PHYSICS_STEP

SETTLING_TIME, MEASURING_TIME = 3.0, 5.0
"""Seconds."""
CHATTER_FREQUENCY = 15.0
"""Hz. Steps come at under 4 Hz, and a policy that alternates its targets does so at 25 Hz."""


@dataclass(frozen=True)
class SteadyRun:
    conditions: Conditions
    command: Velocity
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Steady:
    velocity_error: float
    """m/s, of the mean."""
    yaw_rate_error: float
    """rad/s, of the mean."""
    both_feet_down: float
    """Share of the time."""
    limbs_touching: float
    """Share of the time."""
    foot_lift: float
    """m: the mean top of a swing, at the sole's lowest point, of the foot that lifts less."""
    torso_tilt: float
    """Degrees, the mean."""
    pelvis_height: float
    """m, the mean."""
    rms_torque: Array
    """N m, of each joint."""
    rms_torque_share: Array
    """Of each joint's limit."""
    chatter: Array
    """rad/s: the RMS of each joint's speed above `CHATTER_FREQUENCY`."""


def run_steady(policy: Policy, run: SteadyRun) -> Steady | str:
    """The measures, or the cause of the fall."""
    walk = CommandedWalk(policy, run.conditions, run.command, run.seed)
    walk.run(SETTLING_TIME)
    seen = walk.run(MEASURING_TIME, lambda r: (r.torso_tilt, r.position[2], *r.foot_heights))
    if walk.fall:
        return walk.fall
    effort = Effort(walk.substeps)
    velocity_error, yaw_rate_error = walk.track.between().error_of_mean(run.command)
    rms_torque = np.sqrt(np.mean(effort.torque**2, axis=0))
    return Steady(
        velocity_error=velocity_error,
        yaw_rate_error=yaw_rate_error,
        both_feet_down=effort.share(Touch.LEFT_FOOT | Touch.RIGHT_FOOT),
        limbs_touching=effort.share(Touch.SELF),
        foot_lift=min(map(mean_lift, seen[:, 2:].T, effort.swings())),
        torso_tilt=math.degrees(seen[:, 0].mean()),
        pelvis_height=float(seen[:, 1].mean()),
        rms_torque=rms_torque,
        rms_torque_share=rms_torque / run.conditions.build.motors.torque_limit,
        chatter=rms_above(effort.speed, CHATTER_FREQUENCY),
    )


def mean_lift(heights: Array, swings: Array) -> float:
    """The mean top (m) of one foot's whole swings, from its height after each control period."""
    whole = swings[(swings[:, 0] > 0) & (swings[:, 1] < len(heights) * CONTROL_PERIOD)]
    tops = [heights[first:last].max() for first, last in (whole / CONTROL_PERIOD).astype(int)]
    return float(np.mean(tops)) if tops else 0.0


def rms_above(samples: Array, frequency: float) -> Array:
    """The RMS of each column's part above `frequency` (Hz). Rows are physics steps."""
    spectrum = np.fft.rfft(samples, axis=0)
    spectrum[np.fft.rfftfreq(len(samples), PHYSICS_STEP) < frequency] = 0
    return np.fft.irfft(spectrum, len(samples), axis=0).std(axis=0)
