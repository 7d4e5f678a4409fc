"""Statistics over the trials of the push benchmark."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from adp_experiments.evaluation.trial import Recovery
from adp_experiments.measures import wilson
from adp_sim.push_kinds import PushKind

J80_SUCCESS = 0.8
FALL_AS_TIME = 11.0
"""Seconds that a fall counts for in `recovery_time_with_falls`."""


@dataclass(frozen=True)
class Success:
    survived: int
    trials: int
    rate: float
    interval: tuple[float, float]
    """The 95 % Wilson interval of the rate."""

    @classmethod
    def of(cls, outcomes: Sequence[Recovery | str]) -> "Success":
        return cls.count([isinstance(one, Recovery) for one in outcomes])

    @classmethod
    def count(cls, passed: Sequence[bool]) -> "Success":
        survived, trials = sum(passed), len(passed)
        return cls(survived, trials, survived / trials, wilson(survived, trials))


@dataclass(frozen=True)
class Level:
    """All trials with pushes of one size."""

    size: float
    """In the unit of the kind of push."""
    dv: float
    """m/s."""
    impulse: float
    """N s."""
    success: Success
    by_direction: dict[str, Success]
    falls: dict[str, int]
    """The number of falls for each cause."""
    recovery_time_with_falls: float
    mean: Recovery | None
    """Each measure over the survivors. None if there is none."""
    worst: Recovery | None


def score(
    kind: PushKind, size: float, by_direction: Mapping[str, Sequence[Recovery | str]]
) -> Level:
    outcomes = [outcome for some in by_direction.values() for outcome in some]
    survivors = [outcome for outcome in outcomes if isinstance(outcome, Recovery)]
    table = np.array([astuple(survivor) for survivor in survivors])
    times = [o.recovery_time if isinstance(o, Recovery) else FALL_AS_TIME for o in outcomes]
    return Level(
        size=size,
        dv=kind.dv(size),
        impulse=kind.impulse(size),
        success=Success.of(outcomes),
        by_direction={name: Success.of(some) for name, some in by_direction.items()},
        falls=dict(Counter(o for o in outcomes if isinstance(o, str)).most_common()),
        recovery_time_with_falls=float(np.mean(times)),
        mean=Recovery(*table.mean(axis=0).tolist()) if survivors else None,
        worst=Recovery(*table.max(axis=0).tolist()) if survivors else None,
    )


def limit_of(grid: Sequence[float], rates: Mapping[float, float]) -> float | None:
    """The largest size of `grid` up to which success stays at or above `J80_SUCCESS`.

    `rates` maps sizes to success. The result is 0 if the first size fails, and None if a size that
    would decide it was not run.
    """
    passed = 0.0
    for size in itertools.takewhile(rates.__contains__, grid):
        if rates[size] < J80_SUCCESS:
            return passed
        passed = size
    return None
