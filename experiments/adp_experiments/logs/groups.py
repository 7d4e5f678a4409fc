"""Sorts trials into groups, of one policy each, and compares the groups."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from adp_core.constants import Array
from adp_experiments.logs import statistics
from adp_experiments.logs.analysis import PushRecord
from adp_experiments.logs.statistics import Contrast, SuccessCurve
from adp_experiments.measures import wilson
from adp_sim.push import DIRECTIONS

IMPULSE_BIN = 20
"""N s."""
MOST_COMPARED = 8
"""Groups that are drawn, and tested against each other."""


@dataclass(frozen=True)
class Group:
    name: str
    policy: str
    records: dict[int, PushRecord]
    """The trials that succeeded or failed, by their number in the table."""

    @cached_property
    def curve(self) -> SuccessCurve:
        records = self.records.values()
        return SuccessCurve([r.impulse for r in records], [bool(r.trial.success) for r in records])

    @cached_property
    def simulated(self) -> list[tuple[float, bool]]:
        """The impulse and the success of each re-simulation."""
        runs = ((record.impulse, record.simulated) for record in self.records.values())
        return [(impulse, run.outcome != "fell") for impulse, run in runs if run]

    @cached_property
    def simulated_curve(self) -> SuccessCurve | None:
        impulses, successes = ([pair[at] for pair in self.simulated] for at in (0, 1))
        return SuccessCurve(impulses, list(map(bool, successes))) if impulses else None

    def recoveries(self, simulated: bool = False) -> Array:
        """Rows of impulse (N s), recovery time (s) and number, for the trials that recovered."""
        runs = ((n, r, r.simulated if simulated else r.trial) for n, r in self.records.items())
        rows = [
            (r.impulse, run.recovery_time, n)
            for n, r, run in runs
            if run and run.recovery_time is not None
        ]
        return np.reshape(np.array(rows, float), (-1, 3))

    def summary(self) -> dict[str, Any]:
        records, simulated = list(self.records.values()), self.simulated_curve
        return {
            "name": self.name,
            "policy": self.policy,
            "impulse_range_Ns": [round(impulse, 1) for impulse in self.curve.range],
            "median_duration_s": _median([record.trial.push.duration for record in records]),
            "success": success_of(records),
            "success_by_impulse": success_by_impulse(records),
            "j80_Ns": _j80(self.curve),
            "median_recovery_time_s": _median(self.recoveries()[:, 1]),
            "simulated": simulated
            and {
                "success": _rate([success for _, success in self.simulated]),
                "j80_Ns": _j80(simulated),
                "median_recovery_time_s": _median(self.recoveries(simulated=True)[:, 1]),
            },
        }


def group_trials(trials: Sequence[tuple[str, PushRecord]], by: Collection[str]) -> list[Group]:
    """`trials` has each one's policy. Groups are split further `by` `label` and `direction`."""
    several = len({policy for policy, _ in trials}) > 1
    groups: dict[tuple[str, ...], Group] = {}
    for number, (policy, record) in enumerate(trials, 1):
        if record.trial.success is not None:
            parts = [record.trial.label.strip() or "no label"] * ("label" in by)
            parts += [_side(record.trial.push.direction)] * ("direction" in by)
            name = ", ".join([policy] * (several or not parts) + parts)
            groups.setdefault((policy, *parts), Group(name, policy, {})).records[number] = record
    return list(groups.values())


def largest(groups: Sequence[Group]) -> list[Group]:
    """Up to `MOST_COMPARED`, in their order."""
    order = sorted(range(len(groups)), key=lambda at: -len(groups[at].records))
    return [groups[at] for at in sorted(order[:MOST_COMPARED])]


def compare(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """For each pair of the `largest`, whether they differ in J80 and in recovery time."""
    pairs = list(itertools.combinations(largest(groups), 2))
    # Bonferroni's correction keeps the chance of a false difference in each measure at the level.
    level, found = statistics.LEVEL / max(len(pairs), 1), []
    for first, second in pairs:
        trials = min(first.curve.trials, second.curve.trials)
        j80 = _verdict(statistics.contrast_j80(first.curve, second.curve), trials, level)
        one, other = first.recoveries()[:, :2], second.recoveries()[:, :2]
        recovery = None
        if tested := statistics.contrast_recovery(one, other):
            recovery = _verdict(tested[1], trials, level) | {"difference_s": round(tested[0], 2)}
        names = {"first": first.name, "second": second.name}
        text = _in_words(first, second, j80, recovery)
        found.append(names | {"j80": j80, "recovery_time": recovery, "text": text})
    return found


def success_of(records: Sequence[PushRecord]) -> dict[str, Any]:
    return _rate([bool(record.trial.success) for record in records])


def success_by_impulse(records: Sequence[PushRecord]) -> list[dict[str, Any]]:
    """In bins of at most `IMPULSE_BIN`, which end at gaps, so that like pushes share one."""
    waiting, bins = [sorted(records, key=lambda record: record.impulse)] if records else [], []
    while waiting:
        impulses = np.array([record.impulse for record in waiting[-1]])
        some, (low, high) = waiting.pop(), impulses[[0, -1]].tolist()
        if high - low > IMPULSE_BIN:
            # Of gaps that are about as wide, the one nearest to the middle.
            centrality = np.sqrt((impulses[1:] - low) * (high - impulses[:-1]))
            at = int((np.diff(impulses) * centrality).argmax()) + 1
            waiting += [some[at:], some[:at]]
        else:
            span = {"from_Ns": low, "to_Ns": high, "mean_Ns": float(impulses.mean())}
            bins.append({name: round(value, 1) for name, value in span.items()} | success_of(some))
    return bins


def _rate(successes: Sequence[bool]) -> dict[str, Any]:
    count, trials = sum(successes), len(successes)
    interval = [round(bound, 3) for bound in wilson(count, trials)]
    return {
        "successes": count,
        "trials": trials,
        "rate": round(count / trials, 3),
        "interval": interval,
    }


def _j80(curve: SuccessCurve) -> dict[str, Any]:
    value, *interval = (number and round(number, 1) for number in vars(curve.j80).values())
    return {"value": value, "interval": interval}


def _median(values: Sequence[float] | Array) -> float | None:
    return round(float(np.median(values)), 2) if len(values) else None


def _side(degrees: float) -> str:
    return min(DIRECTIONS, key=lambda name: abs((degrees - DIRECTIONS[name] + 180) % 360 - 180))


def _verdict(contrast: Contrast, trials: int, level: float) -> dict[str, Any]:
    differ = contrast.p < level
    return {
        "differ": differ,
        "first_is_higher": contrast.first_is_higher if differ else None,
        "p": float(f"{contrast.p:.2g}"),
        "more_trials": 0 if differ else contrast.more_trials(trials, level),
    }


def _in_words(first: Group, second: Group, j80: dict, recovery: dict | None) -> str:
    def undecided(measure: str, verdict: dict) -> str:
        more, seen = (
            verdict["more_trials"],
            f"No difference in {measure} is shown (p = {verdict['p']:.2g})",
        )
        if more is None:
            return f"{seen}, and {statistics.MOST_TRIALS:,} more such trials would not show one."
        return f"{seen}. If the one seen is real, about {more} more trials of each would show it."

    if j80["differ"]:
        higher = first if j80["first_is_higher"] else second
        sentences = [f"{higher.name} has the higher J80 (p = {j80['p']:.2g})."]
    elif all(record.trial.success for one in (first, second) for record in one.records.values()):
        sentences = ["No trial failed, so only harder pushes can tell their J80 apart."]
    else:
        sentences = [undecided("J80", j80)]
    if recovery is None:
        sentences += ["Too few recoveries at like impulses to compare their times."]
    elif recovery["differ"]:
        sooner, by = second if recovery["first_is_higher"] else first, abs(recovery["difference_s"])
        sentences += [f"{sooner.name} recovers {by:.2f} s sooner (p = {recovery['p']:.2g})."]
    else:
        sentences += [undecided("recovery time", recovery)]
    return f"{first.name} against {second.name}: {' '.join(sentences)}"
