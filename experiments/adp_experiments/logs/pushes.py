"""Finds pushes: brief, mostly horizontal outside forces on a robot that is on its own feet."""

import math
from dataclasses import dataclass

import numpy as np

from adp_core.constants import Array
from adp_experiments.logs.estimate import PERIOD, Estimate, smooth
from adp_experiments.measures import runs
from adp_sim.falls import FALL

LEAST_FORCE = 50.0
"""N, horizontal, as a mean over 0.1 s."""
LEAST_IMPULSE = 15.0
"""N s."""
LONGEST = 2.0
"""Seconds. A longer force is someone dragging the robot."""

_MARGIN = 2
"""Rows on each side, for a push that swells gently."""
_IMPACT = 0.03
"""Seconds. A force that is over sooner is an impact."""
_BEFORE = 30
"""Rows ahead of a push in which the robot must be on its feet."""
_UPRIGHT, _STANDING_HEIGHT, _CARRIED = 0.6, 1.5 * FALL.height, 0.5
"""rad, m and share of the weight."""


@dataclass(frozen=True)
class FoundPush:
    time: float
    """Of its start, seconds."""
    duration: float
    impulse: float
    """N s, horizontal."""
    direction: float
    """Where it sends the robot: degrees anticlockwise from the heading at its start."""

    @property
    def end(self) -> float:
        return self.time + self.duration


def find_pushes(estimate: Estimate) -> list[FoundPush]:
    force = smooth(estimate.outside_force, 0.1)
    level = np.linalg.norm(force[:, :2], axis=1)
    # Ropes and the floor act mostly upwards, so a push ends where one of them takes over.
    found = [
        _measure(estimate, first - _MARGIN, last + _MARGIN)
        for first, last in runs((level > LEAST_FORCE) & (level > force[:, 2]))
        if _on_its_feet(estimate, first, last)
    ]
    return [push for push in found if push is not None]


def _on_its_feet(estimate: Estimate, first: int, last: int) -> bool:
    before = slice(first - _BEFORE, first)
    return bool(
        first >= _BEFORE
        and estimate.known[first - _BEFORE : last + _MARGIN].all()
        and estimate.tilt[before].max() < _UPRIGHT
        and estimate.height[before].min() > _STANDING_HEIGHT
        and estimate.outside_force[before, 2].mean() < _CARRIED * estimate.weight
    )


def _measure(estimate: Estimate, first: int, last: int) -> FoundPush | None:
    force = estimate.outside_force[first:last]
    impulse = force.sum(axis=0) * PERIOD
    size = math.hypot(*impulse[:2])
    if size < LEAST_IMPULSE or abs(impulse[2]) > size:
        return None
    # The times at which a tenth and nine tenths have been given are clear of the noise.
    given = np.concatenate([[0], np.cumsum(force[:, :2] @ impulse[:2]) * PERIOD / size**2])
    edges = estimate.time[first] + PERIOD * (np.arange(len(given)) - 0.5)
    early, late = np.interp([0.1, 0.9], np.maximum.accumulate(given), edges).tolist()
    duration = (late - early) / 0.8
    if duration > LONGEST:
        return None
    start = early - 0.1 * duration
    if (impact := _impact(estimate, first, last, size)) is not None:
        start, duration, impulse = impact
    angle = math.atan2(impulse[1], impulse[0]) - estimate.heading[estimate.row(start)]
    return FoundPush(start, duration, math.hypot(*impulse[:2]), math.degrees(angle) % 360)


def _impact(
    estimate: Estimate, first: int, last: int, size: float
) -> tuple[float, float, Array] | None:
    """Start, duration and impulse, if most of the push came within `_IMPACT`.

    The legs' torques cannot be trusted during an impact, so the feet's forces are interpolated.
    """
    force = estimate.outside_force[first:last, :2]
    peak = first + int(np.linalg.norm(force, axis=1).argmax())
    half = round(_IMPACT / PERIOD) // 2
    rows = slice(max(peak - half, first), peak + half + 1)
    within = estimate.outside_force[rows]
    if np.linalg.norm(within[:, :2].sum(axis=0)) * PERIOD < 0.8 * size:
        return None
    feet = estimate.foot_forces[rows.start - 1 : rows.stop + 1].sum(axis=1)
    feet = feet[1 : len(within) + 1] - (feet[0] + feet[-1]) / 2
    return float(estimate.time[peak]) - PERIOD / 2, PERIOD, (within + feet).sum(axis=0) * PERIOD
