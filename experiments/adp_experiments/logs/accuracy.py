"""Measures the estimator against a simulation's ground truth, which it never sees."""

import math
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field

from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.policy import Policy
from adp_core.settings import Settings
from adp_core.state import Mode
from adp_experiments.checks import CheckResult, at_least, at_most
from adp_experiments.logs import scan, sessions
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.trial import SUCCESSES, LoggedTrial
from adp_experiments.scenario import Scenario
from adp_experiments.workers import Workers
from adp_recording.arrays import Recording
from adp_recording.log import Log

FIRM = 50.0
"""N. The checks are about pushes with a higher mean force."""
ROPE_HELP = 15.0
"""N s. A rope that gave less has only brushed the robot."""

_SAME_PUSH = 0.3
"""Seconds by which the middle of a found push may lie outside the true one."""
_TOUCHING = 20.0
"""N of true force from which a foot counts as in contact."""
_QUIET_ROUNDS = 3
"""Minutes of one session without a push."""


class AccuracySettings(Settings):
    pushes: int = Field(100, ge=1, le=10_000)
    minutes: int = Field(10, ge=1, le=60)
    """Minutes of walking, turning and gantry handling, without a push."""
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Attempt:
    """One simulated push, and what the estimator has made of its log."""

    shove: sessions.Shove
    true_outcome: str
    """`success`, `assisted` or `fell`."""
    trials: list[LoggedTrial]

    @property
    def match(self) -> LoggedTrial | None:
        reach = self.shove.push.duration / 2 + _SAME_PUSH
        return next((t for t in self.trials if abs(self._lateness(t)) < reach), None)

    @property
    def errors(self) -> dict[str, float]:
        true, found = self.shove.push, self.match
        assert found is not None
        return {
            "impulse_percent": 100 * abs(found.push.impulse / true.impulse - 1),
            "direction_deg": abs((found.push.direction - true.direction + 180) % 360 - 180),
            "time_ms": 1e3 * abs(self._lateness(found)),
        }

    def _lateness(self, trial: LoggedTrial) -> float:
        """Seconds from the middle of the true push to that of a found one."""
        return (
            trial.push.time - self.shove.time + (trial.push.duration - self.shove.push.duration) / 2
        )


@dataclass(frozen=True)
class Accuracy:
    settings: AccuracySettings
    firm: int
    """Pushes of over `FIRM`."""
    found: int
    """Those of them that were found, and with no other beside them."""
    gentle: dict[str, int]
    """The number of the other `pushes`, and how many of them were `found`."""
    extra: int
    """Pushes that were found beside the true ones."""
    errors: dict[str, dict[str, float]]
    """The median and 95th percentile for impulse (percent), direction (degrees) and time (ms)."""
    impulse_errors: dict[str, dict[str, float]]
    """The same for the impulse alone, by kind of push."""
    right_points: int
    outcomes: dict[str, dict[str, int]]
    """For what truly happened, how often each outcome was reported."""
    false_pushes: int
    walking: dict[str, float]
    """Root mean square errors while the robot walked unpushed."""

    @property
    def checks(self) -> list[CheckResult]:
        impulse, direction, time = (
            self.errors.get(name, {}) for name in ("impulse_percent", "direction_deg", "time_ms")
        )
        counts = [
            (truth, "success" if outcome in SUCCESSES else outcome, count)
            for truth, reported in self.outcomes.items()
            for outcome, count in reported.items()
        ]
        right = sum(count for truth, outcome, count in counts if truth == outcome)
        missed = sum(count for *pair, count in counts if pair == ["fell", "success"])
        judged = sum(count for *_, count in counts)
        return [
            at_least(
                f"pushes over {FIRM:g} N found once", _percent(self.found, self.firm), 95, "%"
            ),
            at_most("median error of the impulse", impulse.get("median"), 10, "%"),
            at_most("its 95th percentile", impulse.get("p95"), 25, "%"),
            at_most("median error of the direction", direction.get("median"), 15, "deg"),
            at_most("median error of the time", time.get("median"), 60, "ms"),
            at_least("outcomes that are right", _percent(right, judged), 98, "%"),
            at_most("falls called a success", missed, 0, "trials"),
            at_most(f"found in {self.settings.minutes} quiet min", self.false_pushes, 0, "pushes"),
        ]


def measure_accuracy(
    policy: Policy, settings: AccuracySettings, *, workers: int | None = 1, progress: bool = False
) -> Accuracy:
    """The estimator is given each robot's mass, and nothing else of the truth."""
    seed, minutes = settings.seed, settings.minutes
    quiet = [
        (seed, at, min(_QUIET_ROUNDS, minutes - at)) for at in range(0, minutes, _QUIET_ROUNDS)
    ]
    with Workers(policy, workers, progress) as pool:
        attempts = pool.map(_attempt, [(seed, n) for n in range(settings.pushes)], "pushes")
        false_pushes, walking = zip(*pool.map(_quiet_session, quiet, "no pushes"), strict=True)
    firm = [one for one in attempts if one.shove.push.force > FIRM]
    gentle = [one for one in attempts if one.shove.push.force <= FIRM]
    found = [(one, trial) for one in firm if (trial := one.match)]
    outcomes: dict[str, Counter[str]] = {}
    for one in attempts:
        if trial := one.match:
            outcomes.setdefault(one.true_outcome, Counter())[trial.outcome] += 1
    kinds = {
        "under 0.1 s": [one for one, _ in found if one.shove.push.duration < 0.1],
        "over 1 s": [one for one, _ in found if one.shove.push.duration > 1],
        "padded": [one for one, _ in found if one.shove.padded],
        "shoulder": [one for one, _ in found if one.shove.push.at != "chest"],
        "flagged": [one for one, trial in found if trial.warnings],
        "not flagged": [one for one, trial in found if not trial.warnings],
        "gentle": [one for one in gentle if one.match],
    }
    return Accuracy(
        settings=settings,
        firm=len(firm),
        found=sum(len(one.trials) == 1 for one, _ in found),
        gentle={"pushes": len(gentle), "found": len(kinds["gentle"])},
        extra=sum(len(one.trials) - bool(one.match) for one in attempts),
        errors={
            n: _spread([one for one, _ in found], n) for one, _ in found[:1] for n in one.errors
        },
        impulse_errors={
            kind: _spread(some, "impulse_percent") for kind, some in kinds.items() if some
        },
        right_points=sum(trial.push.point == one.shove.push.at for one, trial in found),
        outcomes={truth: dict(counts) for truth, counts in sorted(outcomes.items())},
        false_pushes=sum(false_pushes),
        walking={name: float(np.mean([one[name] for one in walking])) for name in walking[0]},
    )


def walking_errors(recording: Recording, estimate: Estimate) -> dict[str, float]:
    """Over the moments in walk with the ropes slack."""
    truth = recording.truth
    free = recording.steps_in(Mode.WALK)[recording.step_before(truth["time"])]
    free &= truth["rope_tension"] == 0

    def error(estimated: Array, true: Array) -> float:
        at = [np.interp(truth["time"][free], estimate.time, column) for column in estimated.T]
        return float(np.sqrt(np.square(np.transpose(at) - true[free]).sum(axis=1).mean()))

    forces = truth["foot_forces"].reshape(-1, 2, 3)
    rows = [estimate.row(time) for time in truth["time"][free]]
    touching = forces[free, :, 2] > _TOUCHING
    feet = [error(estimate.foot_forces[:, foot], forces[:, foot]) for foot in (0, 1)]
    return {
        "com_velocity_mps": error(estimate.com_velocity, truth["com_velocity"]),
        "angular_momentum_kgm2ps": error(estimate.angular_momentum, truth["angular_momentum"]),
        "foot_force_N": sum(feet) / 2,
        "wrong_contacts_percent": 100 * float((estimate.contacts[rows] != touching).mean()),
    }


def _attempt(policy: Policy, job: tuple[int, int]) -> Attempt:
    rng = np.random.default_rng([job[0], 0, job[1]])
    scenario, shove = sessions.push_trial(rng)
    segment, fall = _run(policy, scenario, rng, shove)
    outcome = "success"
    if fall < math.inf or segment.recording.steps_in(Mode.DAMP).any():
        outcome = "fell"
    elif segment.recording.truth["rope_tension"].sum() * CONTROL_PERIOD > ROPE_HELP:
        outcome = "assisted"
    return Attempt(shove, outcome, segment.trials)


def _quiet_session(policy: Policy, job: tuple[int, int, int]) -> tuple[int, dict[str, float]]:
    seed, number, rounds = job
    rng = np.random.default_rng([seed, 1, number])
    segment, _ = _run(policy, sessions.long_session(rng, rounds, pushes=False), rng, None)
    return len(segment.trials), walking_errors(segment.recording, segment.estimate)


def _run(
    policy: Policy, scenario: Scenario, rng: np.random.Generator, shove: sessions.Shove | None
) -> tuple[scan.Segment, float]:
    """What is estimated from the session's log, and the time of the true fall."""
    with tempfile.TemporaryDirectory() as folder:
        exact, misread = Path(folder, "exact.mcap"), Path(folder, "misread.mcap")
        fall = sessions.record(policy, scenario, exact, hanging=shove is None, shove=shove)
        sessions.as_from_a_robot(exact, misread, *sessions.torque_errors(rng))
        mass = sessions.weighed_mass(scenario.conditions)
        (segment,) = scan.scan(Log(misread), "rubber", mass, progress=False)
    return segment, fall


def _spread(attempts: list[Attempt], name: str) -> dict[str, float]:
    median, p95 = np.percentile([one.errors[name] for one in attempts], [50, 95]).tolist()
    return {"pushes": len(attempts), "median": median, "p95": p95}


def _percent(count: int, total: int) -> float | None:
    return 100 * count / total if total else None
