"""Finds pushes: brief, mostly horizontal outside forces on a robot that is on its own feet."""

import math
from dataclasses import dataclass

import numpy as np

from adp_core.constants import Array
from adp_experiments.logs.calibration import Calibration
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.signals import PERIOD, smooth
from adp_experiments.measures import runs
from adp_sim.falls import FALL
from adp_sim.push import MAX_DURATION, MAX_DV, REFERENCE_MASS, Push, PushPoint

LEAST_FORCE, _WINDOW = 32.0, 0.3
"""N, horizontal, as a mean over so many seconds."""
LEAST_IMPULSE = 10.0
"""N s."""
LONGEST = 2.5
"""Seconds. A longer force is someone leaning on the robot, or dragging it."""

_CLEAR_OF_NOISE = 3.0
_FADED, _FADED_SHARE = 14.0, 0.1
"""A push lasts while its force is over so many N, and over this share of its peak."""
_DIP = 0.2
"""Seconds with no force that end a push."""
_MARGIN = 1
"""Rows on each side, over which the filters have spread a push."""
_REACH = 1000
"""Rows on each side of its peak within which a push's ends are looked for."""
_IMPACT = 0.03
"""Seconds. A force that is over sooner is an impact."""
_BEFORE = 30
"""Rows ahead of a push in which the robot must be on its feet."""
_UPRIGHT, _STANDING_HEIGHT, _CARRIED = 0.6, 1.5 * FALL.height, 0.25
"""rad, m and share of the weight."""
_POINTS: tuple[PushPoint, ...] = ("chest", "left_shoulder", "right_shoulder")


@dataclass(frozen=True)
class FoundPush:
    time: float
    """Of its start, seconds."""
    duration: float
    impulse: float
    """N s, horizontal."""
    direction: float
    """Where it sends the robot: degrees anticlockwise from the heading at its start."""
    point: PushPoint = "chest"
    """The point of the torso at which the force best explains the outside moment."""

    @property
    def end(self) -> float:
        return self.time + self.duration

    def as_force(self) -> Push:
        """The constant force with its impulse, within what the simulator takes."""
        impulse = min(self.impulse, 0.5 * MAX_DV * REFERENCE_MASS)
        duration = min(max(round(self.duration, 2), PERIOD), MAX_DURATION)
        return Push(
            direction=self.direction, force=impulse / duration, duration=duration, at=self.point
        )


def least_force(calibration: Calibration) -> float:
    """N: `LEAST_FORCE`, or more where the estimated force is noisy."""
    return max(LEAST_FORCE, _CLEAR_OF_NOISE * calibration.noise)


def find_pushes(estimate: Estimate) -> list[FoundPush]:
    """There are none in an estimate whose torques could not be calibrated."""
    level = np.linalg.norm(smooth(estimate.outside_force[:, :2], _WINDOW), axis=1)
    pushes, done, previous = list[FoundPush](), 0, (0, 0)
    for first, last in [] if estimate.problem else runs(level > least_force(estimate.calibration)):
        if first < done:
            continue
        # What follows a push at once, such as the floor, may be the larger force.
        peak = _first_peak(estimate, first, last)
        first, done = _extent(estimate, peak, done)
        if (
            pushes
            and first - previous[1] < _DIP / PERIOD
            and _alike(estimate, slice(*previous), slice(first, done))
        ):
            first, _ = previous[0], pushes.pop()
        if _on_its_feet(estimate, first, done) and (push := _measure(estimate, first, done)):
            pushes.append(push)
            previous = first, done
    return pushes


def _alike(estimate: Estimate, *spans: slice) -> bool:
    """Whether the forces in two spans of rows have about one size and direction."""
    one, other = (estimate.outside_force[rows, :2].mean(axis=0) for rows in spans)
    return bool(math.dist(one, other) < 0.6 * max(math.hypot(*one), math.hypot(*other)))


def _first_peak(estimate: Estimate, first: int, last: int) -> int:
    force = smooth(estimate.outside_force[first : last + 1, :2], 0.05)
    return first + int(np.linalg.norm(force[: round(_WINDOW / PERIOD)], axis=1).argmax())


def _extent(estimate: Estimate, peak: int, earliest: int) -> tuple[int, int]:
    """The rows around `peak` over which the force along its direction most exceeds a faded one.

    A dip therefore does not split a push, as it would with a threshold.
    """
    start = max(peak - _REACH, min(earliest, peak))
    force, peak = estimate.outside_force[start : peak + _REACH], peak - start
    top = smooth(force[:, :2], 0.1)[peak]
    size = max(math.hypot(*top), 1e-9)
    faded = max(_FADED, _FADED_SHARE * size)
    excess = force[:, :2] @ top / size - faded
    # The rope and the floor act mostly upwards, and end a push when they take over.
    taken_over = (
        smooth(force[:, 2], 0.05) > np.maximum(smooth(excess, 0.05), 0) + _CARRIED * estimate.weight
    )
    excess[taken_over] = -size
    ahead, behind = (_best_run(rows, _DIP * faded) for rows in (excess[peak::-1], excess[peak:]))
    return max(start + peak - ahead - _MARGIN, 0), start + peak + behind + 1 + _MARGIN


def _best_run(excess: Array, setback: float) -> int:
    """The index at which the running sum is highest, before it has fallen by `setback` (N s)."""
    sums = np.cumsum(excess) * PERIOD
    over = np.maximum.accumulate(sums) - sums > setback
    return int(sums[: over.argmax() or None].argmax())


def _on_its_feet(estimate: Estimate, first: int, last: int) -> bool:
    before = slice(first - _BEFORE, first)
    return bool(
        first >= _BEFORE
        and estimate.known[first - _BEFORE : last].all()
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
    start, point = early - 0.1 * duration, _point(estimate, first, first + len(force))
    if (impact := _impact(estimate, first, last, size)) is not None:
        (start, duration, impulse), point = impact, "chest"
    angle = math.atan2(impulse[1], impulse[0]) - estimate.heading[estimate.row(start)]
    return FoundPush(start, duration, math.hypot(*impulse[:2]), math.degrees(angle) % 360, point)


def _point(estimate: Estimate, first: int, last: int) -> PushPoint:
    def misfit(point: PushPoint) -> float:
        _, offset = Push(direction=0, force=1, duration=1, at=point).point(estimate.build)
        places = [estimate.body.torso_point(q, offset) for q in estimate.joint_pos[first:last]]
        levers = np.einsum("nij,nj->ni", estimate.rotation[first:last], places)
        moments = np.cross(levers, estimate.outside_force[first:last])
        return float(np.linalg.norm((moments - estimate.outside_moment[first:last]).sum(axis=0)))

    return min(_POINTS, key=misfit)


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
