"""Judges the outcome of each push, by the benchmark's definitions where a log allows."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from adp_core.constants import Array
from adp_core.state import Mode
from adp_experiments.logs.estimate import PERIOD, Estimate, smooth
from adp_experiments.logs.pushes import FoundPush, find_pushes
from adp_experiments.measures import (
    RECOVERY_TOLERANCE,
    RECOVERY_WINDOW,
    recovery_time,
    window_means,
)
from adp_recording.arrays import Recording
from adp_recording.messages import ASSISTED
from adp_sim.falls import FALL

Outcome = Literal["recovered", "survived", "fell", "assisted", "undecided"]
SUCCESSES = ("recovered", "survived")

HORIZON = 10.0
"""Seconds after a push for which it is followed, at most."""
CALM = 1.0
"""Seconds that the velocity must stay near the command for the robot to have recovered."""
SURVIVAL = 5.0
"""Seconds on its own feet after which a robot that has not settled has still survived."""
MARK_REACH = 30.0
"""Seconds after a push in which a mark of `ASSISTED` is about it, not about the next."""

_HELP = ((0.2, 0.3), (1.0, 0.15))
"""Seconds, and the share of the weight that an outside force must average."""
_LEAD = 0.2
"""Seconds by which a fall may follow the end of a trial."""
_TOPPLING = 0.7
"""Seconds in which a fall ends on the floor. A force that near to it is the floor's, not help."""
_LYING = 1.3
"""rad of tilt, as a mean over a second."""
_SLANT = 0.6
"""Upward force, over the horizontal one, that still counts as part of a push."""
_AFTERMATH = 2.0
"""Seconds after a fall or a catch in which forces are no pushes."""


@dataclass(frozen=True)
class LoggedTrial:
    push: FoundPush
    outcome: Outcome
    cause: str = ""
    """Why the outcome is not a recovery."""
    recovery_time: float | None = None
    """Seconds."""
    steps: int | None = None
    """Touchdowns until the recovery."""
    label: str = ""

    @property
    def success(self) -> bool | None:
        return None if self.outcome == "undecided" else self.outcome in SUCCESSES


def settling_time(error: Array, period: float) -> float | None:
    """The `recovery_time` of evenly spaced velocity errors, up to the first `CALM` seconds."""
    seconds = recovery_time(period * np.arange(len(error) + 1.0), error, CALM)
    return seconds and round(seconds, 3)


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
    judge = _OutcomeJudge(recording, estimate)
    waiting = [p for p in find_pushes(estimate) if mode_at(recording, p.time) is not Mode.DAMP]
    trials = []
    while waiting:
        trial, over = judge.judge(waiting[0], waiting[1:])
        trials.append(trial)
        waiting = [push for push in waiting[1:] if push.time >= over]
    return _apply_marks(trials, recording.marks)


class _OutcomeJudge:
    def __init__(self, recording: Recording, estimate: Estimate) -> None:
        self._recording, self._estimate = recording, estimate
        landings, _ = np.nonzero(estimate.contacts[1:] & ~estimate.contacts[:-1])
        self._touchdowns = estimate.time[landings + 1]
        damps = [(at, e) for at, e in recording.events if (e.kind, e.name) == ("mode", "damp")]
        self._dampings = [(at, f"damped: {event.message}") for at, event in damps]

    def judge(self, push: FoundPush, later: list[FoundPush]) -> tuple[LoggedTrial, float]:
        """The trial, and the time up to which later forces belong to it."""
        estimate = self._estimate
        rows = slice(estimate.row(push.time), estimate.row(push.time + HORIZON) + 1)
        time, error = estimate.time[rows], velocity_error(self._recording, estimate, push, rows)
        end, why = min(
            (time[-1], "the log ends"),
            (_first(time, ~estimate.known[rows]), "the log has a gap"),
            (later[0].time if later else math.inf, "pushed again"),
        )
        recovery = settling_time(error[time <= end], PERIOD)
        if recovery is not None:
            end = min(end, push.time + max(recovery, RECOVERY_WINDOW) + CALM)

        lying = smooth(estimate.tilt[rows], 1.0) > _LYING
        floor = _first(time, FALL.too_low(self._height(rows)) | lying)
        tilted = _first(time, FALL.too_tilted(np.cos(estimate.tilt[rows])))
        damped = [damping for damping in self._dampings if damping[0] >= time[0]]
        fall, cause = min((floor, "height"), (tilted, "tilt"), *damped)
        # A knee on the floor can pass for the next push.
        fell = fall <= end + _LEAD
        helped = self._help(push, later, fall + _TOPPLING if fell else end)
        if recovery is None and why == "pushed again" and self._brakes(later[0], push):
            helped = min(helped, end)
        if helped + _TOPPLING < floor:
            return LoggedTrial(push, "assisted", "an outside force helped"), helped + _AFTERMATH
        if fell or helped < math.inf:
            return LoggedTrial(push, "fell", cause), fall + _AFTERMATH
        if recovery is not None:
            since = self._touchdowns - push.time
            steps = int(((since > 0) & (since <= max(recovery, RECOVERY_WINDOW))).sum())
            return LoggedTrial(push, "recovered", "", recovery, steps), push.end
        if end - push.time >= SURVIVAL:
            return LoggedTrial(push, "survived", "its velocity did not settle"), push.end
        return LoggedTrial(push, "undecided", why), push.end

    def _height(self, rows: slice) -> Array:
        """m, of the pelvis above the floor, also while both feet are in the air."""
        above_soles = self._estimate.height[rows]
        risen = np.cumsum(self._estimate.pelvis_velocity[rows, 2]) * PERIOD
        return np.maximum(above_soles, above_soles[0] + risen)

    def _help(self, push: FoundPush, later: list[FoundPush], end: float) -> float:
        """When an outside force first carried or held the robot, from just before the push."""
        estimate = self._estimate
        rows = slice(estimate.row(push.time - 1), estimate.row(end) + 1)
        time, force = estimate.time[rows], estimate.outside_force[rows].copy()
        for other in (push, *later[:1]):
            during = (time > other.time - 3 * PERIOD) & (time < other.end + 3 * PERIOD)
            slant = _SLANT * np.linalg.norm(force[during, :2], axis=1)
            force[during, 2] -= np.clip(force[during, 2], -slant, slant)
            force[during, :2] = 0
        force[:, 2] = np.maximum(force[:, 2], -0.1 * estimate.weight)
        first = math.inf
        for seconds, share in _HELP:
            if len(time) > (width := round(seconds / PERIOD)):
                size = np.linalg.norm(window_means(force, width), axis=1)
                first = min(first, _first(time[width - 1 :], size > share * estimate.weight))
        return first

    def _brakes(self, second: FoundPush, push: FoundPush) -> bool:
        """Whether `second` works against what is left of `push`, as a catching hand does."""
        row = self._estimate.row(second.time)
        rows = slice(row - 5, row)
        error = velocity_error(self._recording, self._estimate, push, rows).mean(axis=0)
        angle = math.radians(second.direction)
        return bool(error @ [math.cos(angle), math.sin(angle)] < -RECOVERY_TOLERANCE)


def _first(time: Array, flags: np.ndarray) -> float:
    return float(time[flags.argmax()]) if flags.any() else math.inf


def _apply_marks(trials: list[LoggedTrial], marks: list[tuple[float, str]]) -> list[LoggedTrial]:
    starts = [trial.push.time for trial in trials]
    for time, text in marks:
        following = int(np.searchsorted(starts, time))
        if not text.strip().casefold().startswith(ASSISTED):
            trials[following:] = [replace(trial, label=text) for trial in trials[following:]]
            continue
        recent = following > 0 and (
            time - starts[following - 1] < MARK_REACH or following == len(trials)
        )
        if (meant := following - recent) < len(trials):
            old = trials[meant]
            trials[meant] = LoggedTrial(
                old.push, "assisted", "marked by the operator", label=old.label
            )
    return trials
