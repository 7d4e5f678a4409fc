"""The push benchmark: trials over directions and sizes of push."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from adp_core.errors import AdpError
from adp_core.policy import Policy
from adp_core.settings import Settings
from adp_core.state import Velocity
from adp_experiments.evaluation.scores import J80_SUCCESS, Level, limit_of, score
from adp_experiments.evaluation.trial import PushTrial, Recovery, run_trial
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL, Conditions
from adp_sim.push import (
    MAX_DURATION,
    MAX_DV,
    MIN_DURATION,
    direction_name,
    parse_direction,
)
from adp_sim.push_kinds import KINDS, KindName, PushKind

MAX_TRIALS = 4096
_SWEEP_END = 0.2
_AT_ONCE = 4
"""Sizes of a sweep that share their walks. Those past its end cost little, as falls are short."""
_ROUGH_TRIALS = 8


def _direction_or_any(value: object) -> float | str:
    return "any" if value == "any" else parse_direction(value)


_Aim = Annotated[float | Literal["any"], pydantic.BeforeValidator(_direction_or_any)]


class BenchSettings(Settings):
    """The defaults are the benchmark as it is defined."""

    push: KindName = "velocity"
    sizes: tuple[Annotated[float, Field(ge=0)], ...] = Field(default=(), max_length=100)
    """In the unit of the kind of push. With none, the grid is swept until success is under 20 %."""
    search: bool = False
    """Whether to run only the sizes around J80, in place of the sweep."""
    directions: tuple[_Aim, ...] = Field(
        default_factory=lambda given: _kind_of(given).directions, min_length=1, max_length=72
    )
    """Names or degrees. `any` is a new random direction in each trial."""
    trials: int = Field(default=32, ge=1, le=MAX_TRIALS)
    """Trials for each size and direction."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    command: Velocity = Field(default_factory=lambda given: _kind_of(given).command)
    push_duration: float = Field(default=0.0, ge=0, le=MAX_DURATION)
    """Seconds. If not 0, each push is a force that lasts this long."""
    guards: bool = True
    contact_is_fall: bool = True
    """Whether anything but a foot on the floor is a fall."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> "BenchSettings":
        if len(set(map(_name, self.directions))) < len(self.directions):
            raise ValueError("a direction is given twice")
        if 0 < self.push_duration < MIN_DURATION:
            raise ValueError(f"a force must last {MIN_DURATION} s or more")
        if self.search and self.sizes:
            raise ValueError("a search chooses its own sizes")
        if self.kind.dv(max(self.sizes, default=0)) > MAX_DV:
            raise ValueError(f"sizes go up to {MAX_DV / self.kind.dv(1):.0f} {self.kind.unit}")
        return self

    @property
    def kind(self) -> PushKind:
        kind = KINDS[self.push]
        return replace(kind, duration=self.push_duration or kind.duration)


def _kind_of(given: dict[str, Any]) -> PushKind:
    return KINDS[given.get("push", "velocity")]


@dataclass(frozen=True)
class BenchResult:
    conditions: Conditions
    limit: float | None
    """J80, in the unit of the sizes. None if the sizes that were run do not decide it."""
    limit_by_direction: dict[str, float | None]
    j80: float | None
    """N s."""
    j80_dv: float | None
    """m/s."""
    j80_dv_by_direction: dict[str, float | None]
    levels: list[Level]


def run_benchmark(
    policy: Policy,
    conditions: Conditions = NOMINAL,
    settings: BenchSettings | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> BenchResult:
    """Run the benchmark on `workers` cores, by default on all."""
    with Workers(policy, workers, progress) as pool:
        return run_on(pool, conditions, settings or BenchSettings())


def run_on(workers: Workers, conditions: Conditions, settings: BenchSettings) -> BenchResult:
    check_command(workers.policy, settings.command)
    if settings.sizes:
        levels = run_levels(workers, conditions, settings, sorted({*settings.sizes}))
    elif settings.search:
        levels = _search(workers, conditions, settings)
    else:
        levels = list(_sweep(workers, conditions, settings, _SWEEP_END))
    kind = settings.kind
    # A search takes the pushes below its smallest to be no harder, if that one is survived.
    grid = [size for size in kind.sizes if not settings.search or size >= levels[0].size]
    limit = limit_of(grid, {level.size: level.success.rate for level in levels})
    limits = {
        name: limit_of(grid, {level.size: level.by_direction[name].rate for level in levels})
        for name in levels[0].by_direction
    }
    if grid[0] > kind.sizes[0]:
        limits = {name: size or None for name, size in limits.items()}
    dvs = {name: size and kind.dv(size) for name, size in limits.items()}
    j80, j80_dv = limit and kind.impulse(limit), limit and kind.dv(limit)
    return BenchResult(conditions, limit, limits, j80, j80_dv, dvs, levels)


def check_command(policy: Policy, command: Velocity) -> None:
    """Refuse a command outside the policy's ranges, which the controller would clamp."""
    axes = zip(("forward", "left", "yaw"), command, policy.command_ranges, strict=True)
    for name, value, (low, high) in axes:
        if not low <= value <= high:
            raise AdpError(f"{name} command {value:g} is outside the policy's {low:g} to {high:g}")


def _sweep(
    workers: Workers, conditions: Conditions, settings: BenchSettings, until: float
) -> Iterator[Level]:
    """Levels up the grid, to the first whose success is under `until`."""
    grid = settings.kind.sizes
    for first in range(0, len(grid), _AT_ONCE):
        for level in run_levels(workers, conditions, settings, grid[first : first + _AT_ONCE]):
            yield level
            if level.success.rate < until:
                return


def _search(workers: Workers, conditions: Conditions, settings: BenchSettings) -> list[Level]:
    """Neighbouring levels, from one that passes to one that fails. A rough sweep says where."""
    rough = settings.model_copy(update={"trials": -(-_ROUGH_TRIALS // len(settings.directions))})
    grid, run = settings.kind.sizes, partial(run_levels, workers, conditions, settings)
    end = max(len(list(_sweep(workers, conditions, rough, J80_SUCCESS))), 2)
    levels = run(grid[end - 2 : end])
    while levels[0].success.rate < J80_SUCCESS and levels[0].size > grid[0]:
        levels = run([grid[grid.index(levels[0].size) - 1]]) + levels
    while min(v.success.rate for v in levels) >= J80_SUCCESS and levels[-1].size < grid[-1]:
        levels += run([grid[grid.index(levels[-1].size) + 1]])
    return levels


def run_levels(
    workers: Workers, conditions: Conditions, settings: BenchSettings, sizes: Sequence[float]
) -> list[Level]:
    outcomes = run_trials(workers, conditions, settings, sizes)
    return list(map(partial(score, settings.kind), sizes, outcomes))


def run_trials(
    workers: Workers, conditions: Conditions, settings: BenchSettings, sizes: Sequence[float]
) -> list[dict[str, list[Recovery | str]]]:
    """For each size: the outcome of each trial, by direction."""
    aims, numbers = settings.directions, range(settings.trials)
    trials = [make_trial(conditions, settings, sizes, aim, n) for aim in aims for n in numbers]
    label = f"{conditions.preset}, {' '.join(f'{size:g}' for size in sizes)} {settings.kind.unit}"
    by_size = map(iter, zip(*workers.map(run_trial, trials, label), strict=True))
    return [{_name(aim): [next(some) for _ in numbers] for aim in aims} for some in by_size]


def make_trial(
    conditions: Conditions,
    settings: BenchSettings,
    sizes: Sequence[float],
    direction: float | str,
    number: int,
) -> PushTrial:
    """A trial has the same moment and noise for every policy and size: comparisons are paired."""
    degrees = None if isinstance(direction, str) else direction
    seed = settings.seed, 360 if degrees is None else round(degrees), number
    push = settings.kind, tuple(sizes), degrees, seed
    return PushTrial(conditions, settings.command, *push, settings.guards, settings.contact_is_fall)


def _name(direction: float | str) -> str:
    return direction if isinstance(direction, str) else direction_name(direction)
