"""Estimates how late and how strongly the motors follow their commands."""

from dataclasses import dataclass

import numpy as np

from adp_core.build import Build
from adp_core.constants import Array
from adp_core.motors import TorqueEnvelope
from adp_core.state import Mode
from adp_experiments.logs.estimate import LONGEST_GAP, PERIOD, Estimate
from adp_recording.arrays import Recording
from adp_sim.conditions import Conditions

LEAST_WALK = 2.0
"""Seconds."""
DELAYS = np.arange(0, 201) / 1000
"""The candidate delays, in seconds."""

_BLOCK = 20
"""Rows. Over this many, the noise of the sensed speeds averages out."""
_MOST_BLOCKS, _DELAY_BLOCKS = 3000, 150
_UNSATURATED = 0.9
_CLEAR_FIT, _STANDARD_ERROR = 0.15, 0.01
"""The largest residual (share of the commanded torque) and standard error of a valid fit."""
_SAME_STRENGTH = 0.05
_LAGS = np.arange(-2, 5) / 1000
"""Seconds by which a state's torque may be older than its angle and speed."""
_COARSE, _DISTINCT = 4, 0.2
"""Every so many delays are tried first, and the best must leave this much less unexplained."""
_UPRIGHT = 0.4


@dataclass(frozen=True)
class JointTracking:
    name: str
    strength: float | None
    """Reported over commanded torque. None if the joint was asked for too little to tell."""
    position_error: float
    """rad, root mean square from the target. With soft gains it is large by design."""
    torque_error: float
    """N m, root mean square from the commanded torque."""


@dataclass(frozen=True)
class Actuation:
    seconds: float
    """Seconds of walking that the estimates are based on."""
    delay: float | None
    """Seconds from a state to the torque that answers it. None if the targets hardly moved."""
    joints: tuple[JointTracking, ...]


def estimate_actuation(recording: Recording, estimate: Estimate) -> Actuation | None:
    """None for a log with less than `LEAST_WALK` in walk."""
    blocks = _walking_blocks(recording)
    tilt = np.interp(recording.states.time[blocks], estimate.time, estimate.tilt)
    blocks = blocks[tilt.max(axis=1) < _UPRIGHT]
    seconds = blocks.size * PERIOD
    if seconds < LEAST_WALK:
        return None
    delay, lag = _timing(_Motors(recording, estimate.build, _subsample(blocks, _DELAY_BLOCKS)))
    motors = _Motors(recording, estimate.build, _subsample(blocks, _MOST_BLOCKS))
    wanted, offset = motors.commanded(delay or 0.0, lag)
    free = (motors.unsaturated(wanted) & motors.unsaturated(motors.peak)).all(axis=1)
    commanded, reported = wanted.mean(axis=1) * free, motors.torque.mean(axis=1) * free
    power = np.square(commanded).sum(axis=0)
    strength = (commanded * reported).sum(axis=0) / np.maximum(power, 1e-9)
    residual, count = np.square(reported - strength * commanded).sum(axis=0), free.sum(axis=0)
    clear = residual < power * np.minimum(_CLEAR_FIT**2, _STANDARD_ERROR**2 * count)
    clear &= count * _BLOCK * PERIOD >= LEAST_WALK / 2
    errors = np.sqrt(np.square([offset, motors.torque - wanted]).mean(axis=(1, 2))).T.tolist()
    joints = tuple(
        JointTracking(name, float(strength[i]) if clear[i] else None, *errors[i])
        for i, name in enumerate(estimate.build.joint_names)
    )
    return Actuation(seconds, delay, joints)


def fitted_conditions(base: Conditions, estimate: Estimate, actuation: Actuation) -> Conditions:
    """`base`, with all that the log tells in place of its own values."""
    strength = {
        joint.name: round(min(max(joint.strength, 0.0), 2.0), 2)
        for joint in actuation.joints
        if joint.strength is not None and abs(joint.strength - 1) > _SAME_STRENGTH
    }
    added = base.torso_payload + 2 * base.hand_mass
    return base.but(
        variant=estimate.build.variant,
        mass_scale=round(max((estimate.mass - added) / estimate.build.mass, 0.5), 3),
        gear_friction=estimate.friction > 0.5,
        delay=base.delay if actuation.delay is None else round(actuation.delay, 3),
        motor_strength=1.0,
        joint_strength=strength,
    )


class _Motors:
    """What the motors sensed in some rows of the states, with the axes of `rows` and the joint."""

    def __init__(self, recording: Recording, build: Build, rows: np.ndarray) -> None:
        states, at = recording.states, (rows[..., None], build.slots)
        self._recording, self._slots = recording, build.slots
        # A torque is that of the interval which ends at its state.
        self._time = states.time[rows] - recording.duration / recording.state_count / 2
        self._pos, self._vel = states.joint_pos[at], states.joint_vel[at]
        self._acc = np.gradient(self._vel, PERIOD, axis=1)
        self.torque = states.joint_torque[at]
        self.peak = np.copysign(states.peak_torque[at], self.torque)
        self._bounds = np.moveaxis(
            TorqueEnvelope(build.motors).bounds(self._vel.astype(float)), -2, 0
        )

    def commanded(self, delay: float, lag: float) -> tuple[Array, Array]:
        """The torque that the PD law asks for in each row, and the distance from the target."""
        steps, begins = self._recording.steps, self._time - delay - PERIOD / 2
        old, new = (self._recording.step_before(time) for time in (begins, begins + PERIOD))
        share = np.clip((steps["time"][new] - begins) / PERIOD, 0, 1)[..., None]
        before, after = (old[..., None], self._slots), (new[..., None], self._slots)
        target = share * steps["joint_target"][before] + (1 - share) * steps["joint_target"][after]
        offset, speed = target - (self._pos - lag * self._vel), self._vel - lag * self._acc
        return steps["stiffness"][after] * offset - steps["damping"][after] * speed, offset

    def unsaturated(self, wanted: Array) -> np.ndarray:
        low, high = self._bounds
        return (wanted > _UNSATURATED * low) & (wanted < _UNSATURATED * high)


def _timing(motors: _Motors) -> tuple[float | None, float]:
    """The delay and lag at which the commanded torques explain most of the reported ones."""
    free = motors.unsaturated(motors.peak)
    reported = motors.torque * free
    power = np.square(reported).sum(axis=(0, 1))

    def fit(delay: float, lag: float) -> float:
        commanded = motors.commanded(delay, lag)[0] * free
        powers = np.square(commanded).sum(axis=(0, 1)) * power
        explained = np.square((commanded * reported).sum(axis=(0, 1))) / np.maximum(powers, 1e-9)
        return float(-np.log(1.001 - explained).mean())

    coarse = [fit(delay, 0.0) for delay in DELAYS[::_COARSE]]
    if max(coarse) - np.median(coarse) < _DISTINCT:
        return None, 0.0
    near = DELAYS[np.abs(np.arange(len(DELAYS)) - _COARSE * np.argmax(coarse)) <= _COARSE]
    _, delay, lag = max((fit(delay, lag), delay, lag) for delay in near for lag in _LAGS)
    return float(delay), float(lag)


def _walking_blocks(recording: Recording) -> np.ndarray:
    """Indices of the states, one block in each row, during which the robot was in walk."""
    time = recording.states.time
    blocks = np.arange(len(time) // _BLOCK * _BLOCK).reshape(-1, _BLOCK)
    if not recording.steps_in(Mode.WALK).any():
        return blocks[:0]
    walking = np.ones(len(blocks), bool)
    for moment in (time[blocks[:, 0]] - DELAYS[-1], time[blocks[:, -1]]):
        step = recording.step_before(moment)
        walking &= recording.steps_in(Mode.WALK)[step]
        walking &= np.abs(moment - recording.steps["time"][step]) < LONGEST_GAP
    return blocks[walking & (np.diff(time[blocks]).max(axis=1) < LONGEST_GAP)]


def _subsample(blocks: np.ndarray, most: int) -> np.ndarray:
    return blocks[:: -(-len(blocks) // most)]
