"""How hard a run was on the motors, and how well the control loop kept time."""

from dataclasses import dataclass

import numpy as np

from adp_core.constants import Array
from adp_core.g1 import variant_of
from adp_recording.arrays import Columns
from adp_recording.states import States

POINTS = 1500
"""Most points of a curve over the whole log. Each is the highest value of its stretch."""


@dataclass(frozen=True)
class Strain:
    torque_limit: Array
    """N m for each joint, as are the next two."""
    peak_torque: Array
    rms_torque: Array
    peak_casing: Array
    """Celsius for each joint, as is the next."""
    peak_winding: Array
    time: Array
    """Seconds, for the curves below."""
    torque_share: Array
    """Of its limit, in the joint that is nearest to it."""
    casing: Array
    winding: Array


@dataclass(frozen=True)
class LoopTiming:
    """Seconds. The curves are empty for a recording without control steps."""

    time: Array
    interval: Array
    """Since the step before."""
    latency: Array
    """From taking a state to having sent the command."""
    state_age: Array
    percentiles: dict[str, list[float]]
    """The median, 99th percentile and maximum of each."""


def measure_strain(states: States, variant: int) -> Strain:
    limit = variant_of(variant).motors.torque_limit
    casing, winding = states.casing_temperature, states.winding_temperature
    return Strain(
        torque_limit=limit,
        peak_torque=states.peak_torque.max(axis=0),
        rms_torque=np.sqrt(np.square(states.joint_torque).mean(axis=0, dtype=float)),
        peak_casing=casing.max(axis=0),
        peak_winding=winding.max(axis=0),
        time=_highest(states.time),
        torque_share=(_highest(states.peak_torque) / limit).max(axis=1),
        casing=_highest(casing).max(axis=1),
        winding=_highest(winding).max(axis=1),
    )


def measure_timing(steps: Columns) -> LoopTiming:
    curves = {
        "interval": np.diff(steps["now"]) / np.maximum(np.diff(steps["index"]), 1),
        "latency": steps["latency"][1:],
        "state_age": (steps["now"] - steps["state_time"])[1:],
    }
    curves = {name: np.nan_to_num(curve, posinf=0, neginf=0) for name, curve in curves.items()}
    percentiles = {
        name: np.percentile(curve, [50, 99, 100]).tolist()
        for name, curve in curves.items()
        if len(curve)
    }
    return LoopTiming(
        _highest(steps["time"][1:]),
        **{name: _highest(curve) for name, curve in curves.items()},
        percentiles=percentiles,
    )


def _highest(values: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, np.arange(0, len(values), len(values) // POINTS + 1))
