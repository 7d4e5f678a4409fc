"""Measures of a robot that follows one command and is not pushed."""

import math
from dataclasses import dataclass

import numpy as np

from adp_core.build import BALANCING_JOINTS
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.policy import Policy
from adp_core.state import Velocity
from adp_experiments.evaluation.effort import Effort
from adp_experiments.evaluation.trial import CommandedWalk
from adp_sim.conditions import Conditions
from adp_sim.floors import LENGTH, OBSTACLES
from adp_sim.robot import SimRobot, Touch
from adp_sim.world import PHYSICS_STEP

SETTLING_TIME, MEASURING_TIME = 3.0, 10.0
"""Seconds."""
TOUCHDOWN_FORCE = 30.0
"""N. A step is a foot's load rising past this."""
CROSSING_TIME = 14.0
"""Seconds, in which a robot that walks at half of `CROSSING_COMMAND` clears the obstacles."""
CROSSING_COMMAND = (0.5, 0.0, 0.0)
_CLEAR = 0.3
"""m past an edge at which both feet are beyond it."""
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
    speed: float
    """m/s forward, the mean."""
    torque_jitter: float
    """N m: the RMS, over legs and waist, of stiffness x the change of target in a control step."""
    power: float
    """W: the mean positive mechanical power."""
    steps_per_second: float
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
    build, springs = run.conditions.build, []

    def watch(robot: SimRobot) -> tuple[float, ...]:
        if walk.command:
            springs.append((walk.command.stiffness * walk.command.joint_target)[build.slots])
        return robot.torso_tilt, robot.position[2], *robot.foot_heights, *robot.foot_forces[:, 2]

    seen = walk.run(MEASURING_TIME, watch)
    if walk.fall:
        return walk.fall
    effort = Effort(walk.substeps)
    motion = walk.track.between()
    velocity_error, yaw_rate_error = motion.error_of_mean(run.command)
    jumps = np.diff(springs, axis=0)[:, build.joints_of(*BALANCING_JOINTS)]
    loaded = seen[:, 4:] > TOUCHDOWN_FORCE
    rms_torque = np.sqrt(np.mean(effort.torque**2, axis=0))
    return Steady(
        velocity_error=velocity_error,
        yaw_rate_error=yaw_rate_error,
        both_feet_down=effort.share(Touch.LEFT_FOOT | Touch.RIGHT_FOOT),
        limbs_touching=effort.share(Touch.SELF),
        foot_lift=min(map(mean_lift, seen[:, 2:4].T, effort.swings())),
        torso_tilt=math.degrees(seen[:, 0].mean()),
        pelvis_height=float(seen[:, 1].mean()),
        speed=float(motion.velocity[:, 0].mean()),
        torque_jitter=float(np.sqrt(np.mean(jumps**2))),
        power=float(effort.power().mean()),
        steps_per_second=np.count_nonzero(loaded[1:] & ~loaded[:-1]) / MEASURING_TIME,
        rms_torque=rms_torque,
        rms_torque_share=rms_torque / build.motors.torque_limit,
        chatter=rms_above(effort.speed, CHATTER_FREQUENCY),
    )


def crosses(policy: Policy, run: SteadyRun) -> bool:
    """Whether the robot walks over the floor's obstacles and off their far edge."""
    walk = CommandedWalk(policy, run.conditions, run.command, run.seed)
    far_edge = walk.robot.data.body(OBSTACLES).xpos[0] + LENGTH
    while not walk.fall and walk.robot.time < CROSSING_TIME:
        walk.run(1.0)
        if walk.robot.position[0] > far_edge + _CLEAR:
            walk.run(1.0)
            return not walk.fall
    return False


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
