"""Checks a policy against every requirement for shipping it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, Literal, get_args

import numpy as np
from pydantic import Field

from adp_core.g1 import build_of
from adp_core.policy import Policy
from adp_core.settings import Settings
from adp_core.state import STILL, Velocity
from adp_experiments.bench import (
    MAX_TRIALS,
    BenchResult,
    BenchSettings,
    run_levels,
    run_on,
    run_trials,
)
from adp_experiments.checks import CheckResult, at_least, at_most
from adp_experiments.evaluation.scores import J80_SUCCESS, Level, Success
from adp_experiments.evaluation.steady import (
    CHATTER_FREQUENCY,
    CROSSING_COMMAND,
    Steady,
    SteadyRun,
    crosses,
    run_steady,
)
from adp_experiments.evaluation.trial import Recovery
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL, REALISTIC, Conditions
from adp_sim.push import DIRECTIONS, direction_name

Part = Literal[
    "shoves",
    "calm",
    "hazards",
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

    def shoves(self) -> Iterator[CheckResult]:
        for name in "standing", "walking":
            how = {"push": "chest", "command": _PUSHED_WHILE[name]}
            result = self._search(self._realistic, **how)
            yield _j80(f"J80, chest, {name}", result, 90)
            least, weakest = self._weakest(result, **how)
            yield at_least(f"J80, chest, {name}, weakest direction", least, 70, "N s", weakest)
        result = self._search(self._realistic, push="shoulder", command=STILL)
        yield _j80("J80, shoulder, standing", result, 70)

    def calm(self) -> Iterator[CheckResult]:
        still, walking = (self._steady([self._realistic], [c], 4) for c in (STILL, _GAITS[0]))
        yield _worst(still, "standing: torque jitter", lambda s: s.torque_jitter, 2, "N m")
        ankles, knees = map(self._build.joints_of, ("ankle_roll", "knee"))
        worst = partial(_worst, walking)
        yield worst("0.5 m/s: torque jitter", lambda s: s.torque_jitter, 4, "N m")
        yield worst("0.5 m/s: power", lambda s: s.power, 45, "W")
        yield worst("0.5 m/s: RMS ankle roll", lambda s: s.rms_torque[ankles].max(), 3, "N m")
        yield worst("0.5 m/s: RMS knee", lambda s: s.rms_torque[knees].max(), 18, "N m")
        yield worst("0.5 m/s: steps", lambda s: s.steps_per_second, 3.4, "a second")

    def hazards(self) -> Iterator[CheckResult]:
        for floor, height in ("mat", 0.04), ("tiles", 0.03):
            conditions = self._realistic.but(floor=floor, obstacle_height=height)
            seeds = [(self._seed, number) for number in range(2 * self._trials)]
            runs = [SteadyRun(conditions, CROSSING_COMMAND, seed) for seed in seeds]
            crossed = Success.count(self._workers.map(crosses, runs, floor))
            yield _success(f"crosses the {floor}, {100 * height:g} cm high", crossed, 90)
        lean = self._level(self._realistic, 60, push="lean", trials=-(-self._trials // 2))
        yield _success("leans on 60 N", lean.success, 90)
        late = self._level(self._realistic.but(delay=0.04, sensor_delay=0.02), 1.0)
        yield _success("1 m/s with 60 ms of delay", late.success, 90)

    def j80(self) -> Iterator[CheckResult]:
        yield _j80("J80, nominal", self._search(self._nominal), 5.0, "m/s")
        yield _j80("J80, realistic", self._realistic_limit, 4.5, "m/s")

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
            settings = self._bench(command=STILL)
            (by_direction,) = run_trials(self._workers, conditions, settings, [1.5])
            rested = [
                isinstance(o, Recovery) and 0 < o.last_step <= settings.kind.watch - _AT_REST
                for some in by_direction.values()
                for o in some
            ]
            name = f"1.5 m/s, {conditions.preset}, standing: steps, then rests"
            yield _success(name, Success.count(rested), 90)

    def gait(self) -> Iterator[CheckResult]:
        runs = self._steady(self._both, _GAITS, 8)
        yield _worst(runs, "walking: foot lift", lambda s: 100 * s.foot_lift, 4, "cm", at_least)
        yield _worst(runs, "walking: tilt of the torso", lambda s: s.torso_tilt, 10, "deg")
        yield _worst(runs, "walking: pelvis height", lambda s: s.pelvis_height, 0.68, "m", at_least)
        name = f"walking: joint speed above {CHATTER_FREQUENCY:g} Hz, RMS"
        yield _worst(runs, name, lambda s: s.chatter, 1, "rad/s")
        yield _worst(runs, "walking: limbs touch", lambda s: 100 * s.limbs_touching, 0, "%")

    def guards(self) -> Iterator[CheckResult]:
        levels = self._realistic_limit.levels
        dv = max(_limit(self._realistic_limit), levels[0].size)
        on = next(level for level in levels if level.size == dv).success
        off = self._level(self._realistic, dv, guards=False).success
        note = f"{on.survived} with, {off.survived} without, of {on.trials}"
        name = f"{dv:g} m/s, realistic: success lost to guards"
        yield at_most(name, 100 * (off.rate - on.rate), 2, "points", note)

    def _weakest(self, result: BenchResult, **how: Any) -> tuple[float, str]:
        """The least J80 of any direction, and its name. One that fails all sizes is searched."""
        limits = {}
        for degrees in self._bench(**how).directions:
            name = direction_name(float(degrees))
            rates = ((level.size, level.by_direction[name].rate) for level in result.levels)
            passed = [size for size, _ in takewhile(lambda pair: pair[1] >= J80_SUCCESS, rates)]
            limits[name] = max(passed, default=None) or _limit(
                self._search(result.conditions, directions=[degrees], **how)
            )
        return min((limit, name) for name, limit in limits.items())

    @cached_property
    def _realistic_limit(self) -> BenchResult:
        return self._search(self._realistic)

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

    def _search(self, conditions: Conditions, **changes: Any) -> BenchResult:
        return run_on(self._workers, conditions, self._bench(search=True, **changes))

    def _level(self, conditions: Conditions, size: float, **changes: Any) -> Level:
        return run_levels(self._workers, conditions, self._bench(**changes), [size])[0]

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


def _limit(result: BenchResult) -> float:
    return result.levels[-1].size if result.limit is None else result.limit


def _j80(name: str, result: BenchResult, least: float, unit: str = "N s") -> CheckResult:
    note = ", ".join(f"{level.success.rate:.0%} at {level.size:g}" for level in result.levels)
    return at_least(name, _limit(result), least, unit, note)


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
