"""Checks a policy against every requirement for shipping it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Literal, get_args

import numpy as np
from pydantic import Field

from adp_core.g1 import build_of
from adp_core.policy import Policy
from adp_core.settings import Settings
from adp_core.state import STILL, Velocity
from adp_experiments.bench import MAX_TRIALS, BenchSettings, run_level, run_trials, sweep
from adp_experiments.checks import CheckResult, at_least, at_most
from adp_experiments.evaluation.scores import GRID_START, J80_SUCCESS, Level, Success, limit_dv
from adp_experiments.evaluation.steady import CHATTER_FREQUENCY, Steady, SteadyRun, run_steady
from adp_experiments.evaluation.trial import AFTER_PUSH, Recovery
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL, REALISTIC, Conditions
from adp_sim.push import DIRECTIONS, REFERENCE_MASS

Part = Literal[
    "j80",
    "recovery",
    "commands",
    "power",
    "variations",
    "tracking",
    "standing",
    "stepping",
    "gait",
    "guards",
]
PARTS: tuple[Part, ...] = get_args(Part)

_PUSHED_WHILE = {
    "standing": STILL,
    "walking": (0.5, 0.0, 0.0),
    "backing": (-0.5, 0.0, 0.0),
    "turning": (0.3, 0.0, 0.8),
}
_TRACKED = (
    *((forward, 0.0, 0.0) for forward in (-0.6, -0.3, 0.0, 0.3, 0.5, 1.0, 1.5)),
    *((0.0, left, 0.0) for left in (-0.4, -0.2, 0.2, 0.4)),
    *((0.0, 0.0, yaw) for yaw in (-0.8, -0.4, 0.4, 0.8)),
    (0.5, 0.4, 0.0),
    (1.0, 0.0, -0.8),
    (-0.3, -0.2, 0.4),
)
_GAITS = ((0.5, 0.0, 0.0), (1.0, 0.0, 0.0), (-0.5, 0.0, 0.0), (0.0, 0.4, 0.0), (0.0, 0.0, 0.8))
_AT_REST = 3.0
"""Seconds at the end of a trial with no step."""

Measured = list[tuple[SteadyRun, Steady | str]]


class QualifySettings(Settings):
    parts: tuple[Part, ...] = PARTS
    trials: int = Field(default=32, ge=1, le=MAX_TRIALS // 4)
    """Trials for each direction of a push. All other counts of runs are in proportion."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    variant: int | None = None
    """The build to measure on. By default the standard one if the policy lists it, or its first."""


def qualify(
    policy: Policy,
    settings: QualifySettings | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> dict[str, list[CheckResult]]:
    """The checks of each part."""
    settings = settings or QualifySettings()
    with Workers(policy, workers, progress) as pool:
        parts = _Parts(pool, settings)
        return {part: list(getattr(parts, part)()) for part in PARTS if part in settings.parts}


class _Parts:
    """One public method for each `Part`."""

    def __init__(self, workers: Workers, settings: QualifySettings) -> None:
        self._workers, self._trials, self._seed = workers, settings.trials, settings.seed
        listed, usual = workers.policy.variants, NOMINAL.variant
        self._build = build_of(settings.variant or (usual if usual in listed else listed[0]))
        self._both = [preset.but(variant=self._build.variant) for preset in (NOMINAL, REALISTIC)]
        self._nominal, self._realistic = self._both

    def j80(self) -> Iterator[CheckResult]:
        for levels, name, least in (
            (self._sweep(self._nominal), "nominal", 5.0),
            (self._realistic_sweep, "realistic", 4.0),
        ):
            dv = _j80(levels)
            last = levels[-1]
            note = f"{REFERENCE_MASS * dv:.0f} N s; {last.success.rate:.0%} at {last.dv:g}"
            yield at_least(f"J80, {name}", dv, least, "m/s", note)

    def recovery(self) -> Iterator[CheckResult]:
        level = self._level(self._nominal, 3.0, trials=4 * self._trials)
        yield _success("3 m/s, nominal", level.success, 99)
        seconds = level.mean.recovery_time if level.mean else None
        yield at_most("3 m/s, nominal: mean recovery", seconds, 1.5, "s")

    def commands(self) -> Iterator[CheckResult]:
        for name, level in self._any_direction.items():
            yield _success(f"3 m/s, realistic, any direction, {name}", level.success, 90)

    def power(self) -> Iterator[CheckResult]:
        levels = self._any_direction.values()
        peaks = [level.worst.peak_power / 1e3 for level in levels if level.worst]
        note = f"worst of {sum(level.success.survived for level in levels)} recoveries"
        yield at_most("3 m/s, realistic: power over 0.1 s", max(peaks, default=None), 2, "kW", note)

    def variations(self) -> Iterator[CheckResult]:
        others = [v for v in self._workers.policy.variants if v != self._build.variant]
        changes: dict[str, dict[str, Any]] = {f"variant {v}": {"variant": v} for v in others}
        changes |= {
            "3 kg on the torso": {"torso_payload": 3.0},
            "motors 15 % weak": {"motor_strength": 0.85},
            "30 ms of delay": {"delay": 0.03},
        }
        for name, degrees in DIRECTIONS.items():
            changes[f"5 deg slope, rising {name}"] = {"slope": 5.0, "slope_direction": degrees}
        for name, change in changes.items():
            level = self._level(self._realistic.but(**change), 2.0)
            yield _success(f"2 m/s, realistic, {name}", level.success, 90)

    def tracking(self) -> Iterator[CheckResult]:
        for conditions in self._both:
            runs, name = self._steady([conditions], _TRACKED, 8), conditions.preset
            yield _worst(runs, f"velocity error, {name}", lambda s: s.velocity_error, 0.1, "m/s")
            yield _worst(runs, f"yaw rate error, {name}", lambda s: s.yaw_rate_error, 0.1, "rad/s")

    def standing(self) -> Iterator[CheckResult]:
        runs = self._steady(
            [c.but(imu_bias=2.0, encoder_offset=0.01) for c in self._both], [STILL], 2
        )
        ankles = self._build.joints_of("ankle_roll")
        worst = partial(_worst, runs)
        yield worst("standing: both feet down", lambda s: 100 * s.both_feet_down, 99, "%", at_least)
        yield worst(
            "standing: RMS torque, ankle roll", lambda s: s.rms_torque[ankles].max(), 3, "N m"
        )
        yield worst(
            "standing: RMS torque of the limit", lambda s: 100 * s.rms_torque_share, 25, "%"
        )

    def stepping(self) -> Iterator[CheckResult]:
        for conditions in self._both:
            by_direction = run_trials(self._workers, conditions, self._bench(command=STILL), 1.5)
            outcomes = [
                o if isinstance(o, Recovery) and 0 < o.last_step <= AFTER_PUSH - _AT_REST else "no"
                for some in by_direction.values()
                for o in some
            ]
            name = f"1.5 m/s, {conditions.preset}, standing: steps, then rests"
            yield _success(name, Success.of(outcomes), 90)

    def gait(self) -> Iterator[CheckResult]:
        runs = self._steady(self._both, _GAITS, 8)
        yield _worst(runs, "walking: foot lift", lambda s: 100 * s.foot_lift, 4, "cm", at_least)
        yield _worst(runs, "walking: tilt of the torso", lambda s: s.torso_tilt, 10, "deg")
        yield _worst(runs, "walking: pelvis height", lambda s: s.pelvis_height, 0.68, "m", at_least)
        name = f"walking: joint speed above {CHATTER_FREQUENCY:g} Hz, RMS"
        yield _worst(runs, name, lambda s: s.chatter, 1, "rad/s")
        yield _worst(runs, "walking: limbs touch", lambda s: 100 * s.limbs_touching, 0, "%")

    def guards(self) -> Iterator[CheckResult]:
        dv = max(_j80(self._realistic_sweep), GRID_START)
        on = next(level for level in self._realistic_sweep if level.dv == dv).success
        off = self._level(self._realistic, dv, guards=False).success
        note = f"{on.survived} with, {off.survived} without, of {on.trials}"
        name = f"{dv:g} m/s, realistic: success lost to guards"
        yield at_most(name, 100 * (off.rate - on.rate), 2, "points", note)

    @cached_property
    def _realistic_sweep(self) -> list[Level]:
        return self._sweep(self._realistic)

    @cached_property
    def _any_direction(self) -> dict[str, Level]:
        return {
            name: self._level(
                self._realistic, 3.0, command=command, directions=("any",), trials=4 * self._trials
            )
            for name, command in _PUSHED_WHILE.items()
        }

    def _bench(self, **changes: Any) -> BenchSettings:
        return BenchSettings.model_validate({"trials": self._trials, "seed": self._seed} | changes)

    def _sweep(self, conditions: Conditions) -> list[Level]:
        return list(sweep(self._workers, conditions, self._bench(), J80_SUCCESS))

    def _level(self, conditions: Conditions, dv: float, **changes: Any) -> Level:
        return run_level(self._workers, conditions, self._bench(**changes), dv)

    def _steady(
        self, conditions: Sequence[Conditions], commands: Sequence[Velocity], divisor: int
    ) -> Measured:
        """`trials / divisor` runs of each. Nothing in the nominal conditions is random."""
        runs = [
            SteadyRun(chosen, command, (self._seed, number))
            for chosen in conditions
            for command in commands
            for number in range(1 if chosen == self._nominal else max(1, self._trials // divisor))
        ]
        return list(zip(runs, self._workers.map(run_steady, runs, "steady"), strict=True))


def _j80(levels: list[Level]) -> float:
    dv = limit_dv({level.dv: level.success.rate for level in levels})
    return levels[-1].dv if dv is None else dv


def _success(name: str, success: Success, least: float) -> CheckResult:
    return at_least(name, 100 * success.rate, least, "%", f"{success.survived} of {success.trials}")


def _worst(
    runs: Measured,
    name: str,
    measure: Callable[[Steady], Any],
    limit: float,
    unit: str,
    check: Callable[..., CheckResult] = at_most,
) -> CheckResult:
    """Check the worst run and, if `measure` gives a value for each joint, the worst joint."""
    found = []
    for run, steady in runs:
        where = f"{run.conditions.preset}, at {' '.join(f'{value:g}' for value in run.command)}"
        if isinstance(steady, str):
            return check(name, None, limit, unit, f"fell: {where}")
        values = np.asarray(measure(steady))
        joint = run.conditions.build.joint_names[values.argmax()].removesuffix("_joint")
        found.append((float(values.max()), f"{joint}, {where}" if values.ndim else where))
    value, where = max(found) if check is at_most else min(found)
    return check(name, value, limit, unit, where)
