"""How hard a run was on the motors, and how well the control loop kept time."""

import numpy as np

from adp_core.build import Build
from adp_recording.arrays import Columns
from adp_recording.states import States

POINTS = 1500
"""Most points of a curve over the whole log. Each is the highest value of its stretch."""


def measure_motor_load(states: States, build: Build) -> Columns:
    """Torques (N m) and temperatures (Celsius) for each joint, then curves of the worst joint."""
    limit, slots = build.motors.torque_limit, build.slots
    readings = states.peak_torque, states.casing_temperature, states.winding_temperature
    torque, casing, winding = (thinned(values)[:, slots] for values in readings)
    return {
        "torque_limit": limit,
        "peak_torque": torque.max(axis=0),
        "rms_torque": np.sqrt(np.square(states.joint_torque).mean(axis=0, dtype=float))[slots],
        "peak_casing": casing.max(axis=0),
        "peak_winding": winding.max(axis=0),
        "time": thinned(states.time),
        "torque_share": (torque / limit).max(axis=1),
        "casing": casing.max(axis=1),
        "winding": winding.max(axis=1),
    }


def measure_timing(steps: Columns) -> Columns:
    """ms for each step but the first: since the one before, state to command, and state's age."""
    seconds = {
        "interval": np.diff(steps["now"]) / np.maximum(np.diff(steps["index"]), 1),
        "latency": steps["latency"][1:],
        "state_age": (steps["now"] - steps["state_time"])[1:],
    }
    return {name: np.nan_to_num(1e3 * curve, posinf=0, neginf=0) for name, curve in seconds.items()}


def thinned(values: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, np.arange(0, len(values), len(values) // POINTS + 1))
