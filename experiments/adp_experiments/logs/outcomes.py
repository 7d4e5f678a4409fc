"""Judges the outcome of each push, by the benchmark's definitions where a log allows."""

import math
from functools import partial

import numpy as np

from adp_core.constants import Array
from adp_core.state import Mode
from adp_experiments.logs.calibration import GAIN
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.marks import apply_marks
from adp_experiments.logs.pushes import LONGEST, FoundPush, find_pushes
from adp_experiments.logs.signals import PERIOD, smooth
from adp_experiments.logs.trial import LoggedTrial
from adp_experiments.measures import (
    RECOVERY_TOLERANCE,
    RECOVERY_WINDOW,
    recovery_time,
    runs,
)
from adp_recording.arrays import Recording
from adp_sim.falls import FALL

HORIZON = 10.0
"""Seconds after a push for which it is followed, at most."""
CALM = 1.0
"""Seconds that the velocity must stay near the command for the robot to have recovered."""
SURVIVAL = 5.0
"""Seconds on its own feet after which a robot that has not settled has still survived."""

_HELP = ((0.2, 0.26), (1.0, 0.15))
"""Seconds, and the share of the weight that an outside force must average."""
_HANGING = (1.0, 0.5)
"""The same, for a robot that has fallen into its harness."""
_LEAD = 0.2
"""Seconds by which a fall may follow the end of a trial."""
_LOW, _ON_FLOOR = 0.6, 0.005
"""m: the pelvis's height under which a limb may reach the floor, and a limb's that is on it."""
_FLIGHT = 0.3
"""Seconds that outlast a leap."""
_SLANT = 0.6
"""Upward force, over the horizontal one, that still counts as part of a push."""
_AFTERMATH = 2.0
"""Seconds after a fall or a catch in which forces are no pushes."""
_ECHO_TIME, _ECHO = 1.0, 0.3
"""Within these seconds after a push, a force of under this share of its impulse is no new push."""
_UNSURE_GAIN = 0.06
"""The standard error of the legs' calibration from which a push is flagged."""


def settling_time(error: Array, period: float, pushed: float = 0.0) -> float | None:
    """The `recovery_time` of evenly spaced velocity errors, whose first seconds are `pushed`.

    The search ends with the first `CALM` seconds after those.
    """
    time, first = period * np.arange(len(error) + 1.0), round(pushed / period)
    if (after := recovery_time(time[first:], error[first:], CALM)) is None:
        return None
    last = first + round((after + CALM) / period)
    return round(recovery_time(time[: last + 1], error[:last]) or 0.0, 3)


def velocity_error(recording: Recording, estimate: Estimate, push: FoundPush, rows: slice) -> Array:
    """m/s forward and left, of the centre of mass from the command.

    Where ADP was not in control, the mean velocity of the second before the push stands in for it.
    """
    velocity = estimate.heading_velocity[rows]
    if mode_at(recording, push.time) is Mode.PASSIVE:
        before = slice(estimate.row(push.time - 1), estimate.row(push.time))
        return velocity - estimate.heading_velocity[before].mean(axis=0)
    step = recording.step_before(estimate.time[rows])
    return velocity - recording.steps["velocity"][step, :2]


def mode_at(recording: Recording, time: float) -> Mode:
    """Passive, in a recording that has no control steps."""
    if not len(recording.steps["time"]):
        return Mode.PASSIVE
    step = recording.step_before(np.array(time))
    return next((mode for mode in Mode if recording.steps_in(mode)[step]), Mode.PASSIVE)


def find_trials(recording: Recording, estimate: Estimate) -> list[LoggedTrial]:
    """With the labels and outcomes that the operator's marks give."""
    return apply_marks(judge_pushes(recording, estimate), recording.marks)[0]


def judge_pushes(recording: Recording, estimate: Estimate) -> list[LoggedTrial]:
    judge = _OutcomeJudge(recording, estimate)
    waiting = [p for p in find_pushes(estimate) if mode_at(recording, p.time) is not Mode.DAMP]
    trials = []
    while waiting:
        push, *later = waiting
        later = [
            p for p in later if p.time > push.end + _ECHO_TIME or p.impulse > _ECHO * push.impulse
        ]
        trial, over = judge.judge(push, later[0] if later else None)
        trials.append(trial)
        waiting = [push for push in later if push.time >= over]
    return trials


class _OutcomeJudge:
    def __init__(self, recording: Recording, estimate: Estimate) -> None:
        self._recording, self._estimate = recording, estimate
        landings, _ = np.nonzero(estimate.contacts[1:] & ~estimate.contacts[:-1])
        self._touchdowns = estimate.time[landings + 1]
        damps = [(at, e) for at, e in recording.events if (e.kind, e.name) == ("mode", "damp")]
        self._dampings = [(at, f"damped: {event.message}") for at, event in damps]

    def judge(self, push: FoundPush, later: FoundPush | None) -> tuple[LoggedTrial, float]:
        """The trial, and the time up to which later forces belong to it."""
        estimate = self._estimate
        rows = slice(estimate.row(push.time), estimate.row(push.time + HORIZON) + 1)
        time, error = estimate.time[rows], velocity_error(self._recording, estimate, push, rows)
        end, why = min(
            (time[-1], "the log ends"),
            (_first(time, ~estimate.known[rows]), "the log has a gap"),
            (later.time if later else math.inf, "pushed again"),
        )
        recovery = settling_time(error[time <= end], PERIOD, push.duration)
        if recovery is not None:
            end = min(end, max(push.time + max(recovery, RECOVERY_WINDOW), push.end) + CALM)

        helped, let_go = self._help(push, later, end)
        if later and recovery is None and why == "pushed again" and self._brakes(later, push):
            helped, let_go = min(helped, end), max(let_go, later.end)
        # A knee on the floor can pass for the next push, and a guard may trip well after a catch.
        fall, cause = self._fall(rows, max(end + _LEAD, let_go + _AFTERMATH))
        trial = partial(LoggedTrial, push, warnings=self._warnings(push, min(fall, helped)))
        if push.duration > LONGEST:
            trial = partial(trial, excluded=f"a lean of over {LONGEST:g} s, not a push")
        if fall < math.inf:
            return trial("fell", cause), max(fall, let_go) + _AFTERMATH
        if helped < math.inf:
            return trial("assisted", "an outside force helped"), let_go + _AFTERMATH
        if recovery is not None:
            since = self._touchdowns - push.time
            steps = int(((since > 0) & (since <= max(recovery, RECOVERY_WINDOW))).sum())
            return trial("recovered", "", recovery, steps), push.end
        if end - push.time >= SURVIVAL:
            return trial("survived", "its velocity did not settle"), push.end
        return trial("undecided", why), push.end

    def _warnings(self, push: FoundPush, failed: float) -> tuple[str, ...]:
        legs, warnings = self._estimate.build.legs, []
        if failed < push.end + 3 * PERIOD:
            warnings.append("the robot fell or was caught while pushed: the impulse is unsure")
        if np.median(self._estimate.calibration.joint_errors[GAIN, legs]) > _UNSURE_GAIN:
            warnings.append("too little walking to calibrate the torques: the impulse is unsure")
        return tuple(warnings)

    def _fall(self, rows: slice, until: float) -> tuple[float, str]:
        """When and how the robot first fell in `rows`. The time is infinite if not by `until`."""
        estimate = self._estimate
        time, height = estimate.time[rows], self._height(rows)
        carried = smooth(estimate.outside_force[rows, 2], _HANGING[0]) / estimate.weight
        fall = min(
            (_first(time, FALL.too_low(height)), "height"),
            (_first(time, FALL.too_tilted(np.cos(estimate.tilt[rows]))), "tilt"),
            *(damping for damping in self._dampings if damping[0] >= time[0]),
            (_first(time, carried > _HANGING[1]) + _HANGING[0], "into the harness"),
        )
        for row in np.flatnonzero((height < _LOW) & (time < min(fall[0], until))).tolist():
            at = rows.start + row
            depth = estimate.body.limb_depth(estimate.rotation[at], estimate.joint_pos[at])
            if height[row] - depth < _ON_FLOOR:
                return float(time[row]), "contact"
        return fall if fall[0] <= until else (math.inf, "")

    def _height(self, rows: slice) -> Array:
        """m, of the pelvis above the floor, also while both feet are in the air."""
        above_soles = self._estimate.height[rows]
        risen = np.cumsum(self._estimate.pelvis_velocity[rows, 2]) * PERIOD
        earlier = np.maximum(np.arange(len(risen)) - round(_FLIGHT / PERIOD), 0)
        return np.maximum(above_soles, above_soles[earlier] + risen - risen[earlier])

    def _help(self, push: FoundPush, later: FoundPush | None, end: float) -> tuple[float, float]:
        """When an outside force took hold of the robot, if by `end`, and when it let go."""
        estimate = self._estimate
        rows = slice(estimate.row(push.time - 0.5), estimate.row(push.time + HORIZON) + 1)
        time, force = estimate.time[rows], estimate.outside_force[rows].copy()
        for other in filter(None, (push, later)):
            margin = 3 * PERIOD + 0.25 * other.duration
            during = (time > other.time - margin) & (time < other.end + margin)
            slant = _SLANT * np.linalg.norm(force[during, :2], axis=1) * (other is later)
            force[during, 2] -= np.clip(force[during, 2], -slant, slant)
            force[during, :2] = 0
        force[:, 2] = np.maximum(force[:, 2], -0.3 * estimate.weight)
        sizes = [np.linalg.norm(smooth(force, t), axis=1) / share for t, share in _HELP]
        spans = runs(np.max(sizes, axis=0) > estimate.weight)
        spans = [(first, last) for first, last in spans if time[first] < end]
        if not spans:
            return math.inf, -math.inf
        first, last = spans[0]
        began = _first(
            time[first:last],
            np.linalg.norm(force[first:last], axis=1) > _HELP[0][1] * estimate.weight,
        )
        return min(began, float(time[last - 1])), float(time[spans[-1][1] - 1])

    def _brakes(self, second: FoundPush, push: FoundPush) -> bool:
        """Whether `second` works against what is left of `push`, as a catching hand does."""
        row = self._estimate.row(second.time)
        rows = slice(row - 5, row)
        error = velocity_error(self._recording, self._estimate, push, rows).mean(axis=0)
        angle = math.radians(second.direction)
        return bool(error @ [math.cos(angle), math.sin(angle)] < -RECOVERY_TOLERANCE)


def _first(time: Array, flags: np.ndarray) -> float:
    return float(time[flags.argmax()]) if flags.any() else math.inf
