"""The push benchmark: trials over directions and sizes of push."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pydantic
from pydantic import Field

from adp_core.errors import AdpError
from adp_core.policy import Policy
from adp_core.settings import Settings
from adp_core.state import Velocity
from adp_experiments.evaluation.scores import GRID_START, GRID_STEP, Level, limit_dv, score
from adp_experiments.evaluation.trial import PushTrial, Recovery, run_trial
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL, Conditions
from adp_sim.push import (
    DIRECTIONS,
    MAX_DURATION,
    MAX_DV,
    MIN_DURATION,
    REFERENCE_MASS,
    direction_name,
    parse_direction,
)

MAX_TRIALS = 4096
_SWEEP_END = 0.2


def _direction_or_any(value: object) -> float | str:
    return "any" if value == "any" else parse_direction(value)


_Aim = Annotated[float | Literal["any"], pydantic.BeforeValidator(_direction_or_any)]


class BenchSettings(Settings):
    """The defaults are the benchmark as it is defined."""

    sizes: tuple[Annotated[float, Field(ge=0, le=MAX_DV)], ...] = Field(default=(), max_length=100)
    """Each dv, in m/s. With none, the grid is swept until success is under 20 %."""
    directions: tuple[_Aim, ...] = Field(
        default=tuple(DIRECTIONS.values()), min_length=1, max_length=72
    )
    """Names or degrees. `any` is a new random direction in each trial."""
    trials: int = Field(default=32, ge=1, le=MAX_TRIALS)
    """Trials for each size and direction."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    command: Velocity = (0.5, 0.0, 0.0)
    push_duration: float = Field(default=0.0, ge=0, le=MAX_DURATION)
    """Seconds. If not 0, each impulse comes as a force on the torso."""
    guards: bool = True
    contact_is_fall: bool = True
    """Whether anything but a foot on the floor is a fall."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> "BenchSettings":
        if len(set(map(_name, self.directions))) < len(self.directions):
            raise ValueError("a direction is given twice")
        if 0 < self.push_duration < MIN_DURATION:
            raise ValueError(f"a force must last {MIN_DURATION} s or more")
        return self


@dataclass(frozen=True)
class BenchResult:
    conditions: Conditions
    j80_dv: float | None
    """m/s. None if the sizes that were run do not decide it."""
    j80: float | None
    """N s."""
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
    settings = settings or BenchSettings()
    check_command(policy, settings.command)
    with Workers(policy, workers, progress) as pool:
        if settings.sizes:
            levels = [run_level(pool, conditions, settings, dv) for dv in sorted({*settings.sizes})]
        else:
            levels = list(sweep(pool, conditions, settings, _SWEEP_END))
    j80_dv = limit_dv({level.dv: level.success.rate for level in levels})
    by_direction = {
        name: limit_dv({level.dv: level.by_direction[name].rate for level in levels})
        for name in levels[0].by_direction
    }
    return BenchResult(conditions, j80_dv, j80_dv and REFERENCE_MASS * j80_dv, by_direction, levels)


def check_command(policy: Policy, command: Velocity) -> None:
    """Refuse a command outside the policy's ranges, which the controller would clamp."""
    axes = zip(("forward", "left", "yaw"), command, policy.command_ranges, strict=True)
    for name, value, (low, high) in axes:
        if not low <= value <= high:
            raise AdpError(f"{name} command {value:g} is outside the policy's {low:g} to {high:g}")


def sweep(
    workers: Workers, conditions: Conditions, settings: BenchSettings, until: float
) -> Iterator[Level]:
    """Levels up the grid, to the first whose success is under `until`."""
    for dv in np.arange(GRID_START, MAX_DV, GRID_STEP).tolist():
        level = run_level(workers, conditions, settings, dv)
        yield level
        if level.success.rate < until:
            return


def run_level(
    workers: Workers, conditions: Conditions, settings: BenchSettings, dv: float
) -> Level:
    return score(dv, run_trials(workers, conditions, settings, dv))


def run_trials(
    workers: Workers, conditions: Conditions, settings: BenchSettings, dv: float
) -> dict[str, list[Recovery | str]]:
    """The outcome of each trial, by direction."""
    aims, numbers = settings.directions, range(settings.trials)
    trials = [make_trial(conditions, settings, dv, aim, n) for aim in aims for n in numbers]
    outcomes = iter(workers.map(run_trial, trials, f"{conditions.preset}, {dv:g} m/s"))
    return {_name(aim): [next(outcomes) for _ in numbers] for aim in aims}


def make_trial(
    conditions: Conditions, settings: BenchSettings, dv: float, direction: float | str, number: int
) -> PushTrial:
    """A trial has the same moment and noise for every policy and size: comparisons are paired."""
    degrees = None if isinstance(direction, str) else direction
    seed = settings.seed, 360 if degrees is None else round(degrees), number
    rules = settings.push_duration, settings.guards, settings.contact_is_fall
    return PushTrial(conditions, settings.command, dv, degrees, seed, *rules)


def _name(direction: float | str) -> str:
    return direction if isinstance(direction, str) else direction_name(direction)
