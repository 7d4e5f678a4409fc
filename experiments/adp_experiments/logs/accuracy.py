"""Measures the estimator against a simulation's ground truth, which it never sees."""

import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field
from tqdm import trange

from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.policy import Policy
from adp_core.settings import Settings
from adp_core.state import Mode
from adp_experiments.checks import CheckResult, at_least, at_most
from adp_experiments.logs import sessions
from adp_experiments.logs.actuation import estimate_actuation
from adp_experiments.logs.estimate import PERIOD, Estimate, estimate_motion
from adp_experiments.logs.outcomes import SUCCESSES, LoggedTrial, find_trials
from adp_experiments.scenario import Scenario
from adp_recording.arrays import Recording, read_log
from adp_sim.falls import FALL

_SAME_PUSH = 0.3
"""Seconds between a true and a found start within which they are one push."""
_ROPE_CATCH = 30.0
"""N s. A rope that gave less has only brushed the robot."""
_TOUCHING = 20.0
"""N of true force from which a foot counts as in contact."""


class AccuracySettings(Settings):
    pushes: int = Field(100, ge=1, le=10_000)
    minutes: int = Field(10, ge=1, le=60)
    """Minutes of walking, turning and gantry handling, without a push."""
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Accuracy:
    settings: AccuracySettings
    found: int
    extra: int
    """Pushes that were found beside the true ones."""
    errors: dict[str, dict[str, float]]
    """The median and 95th percentile for impulse (percent), direction (degrees) and time (ms)."""
    outcomes: dict[str, dict[str, int]]
    """For what truly happened, how often each outcome was reported."""
    false_pushes: int
    walking: dict[str, float]
    """Root mean square errors while the robot walked unpushed, and the delay and mass."""

    @property
    def checks(self) -> list[CheckResult]:
        median = {name: errors["median"] for name, errors in self.errors.items()}
        failures = [self.outcomes.get(truth, {}) for truth in ("caught", "fell")]
        wrong = sum(counts.get(outcome, 0) for counts in failures for outcome in SUCCESSES)
        return [
            at_least("pushes found", 100 * self.found / self.settings.pushes, 95, "%"),
            at_most("median error of the impulse", median.get("impulse_percent"), 15, "%"),
            at_most("median error of the direction", median.get("direction_deg"), 15, "deg"),
            at_most("median error of the time", median.get("time_ms"), 60, "ms"),
            at_most("falls and catches called a success", wrong, 0, "trials"),
            at_most(f"found in {self.settings.minutes} quiet min", self.false_pushes, 0, "pushes"),
        ]


def measure_accuracy(
    policy: Policy, settings: AccuracySettings, *, progress: bool = False
) -> Accuracy:
    errors, extra = defaultdict[str, list[float]](list), 0
    outcomes: dict[str, Counter[str]] = {}
    for number in trange(settings.pushes, desc="pushes", leave=False, disable=not progress or None):
        scenario = sessions.push_trial(np.random.default_rng([settings.seed, 0, number]))
        recording, _, trials = _run(policy, scenario, hanging=False)
        true = {name: float(values[0]) for name, values in recording.true_pushes.items()}
        same = [trial for trial in trials if abs(trial.push.time - true["time"]) < _SAME_PUSH][:1]
        extra += len(trials) - len(same)
        for trial in same:
            push = trial.push
            errors["impulse_percent"].append(100 * abs(push.impulse / true["impulse"] - 1))
            errors["direction_deg"].append(
                abs((push.direction - true["direction"] + 180) % 360 - 180)
            )
            errors["time_ms"].append(1e3 * abs(push.time - true["time"]))
            outcomes.setdefault(_true_outcome(recording), Counter())[trial.outcome] += 1

    rng = np.random.default_rng([settings.seed, 1])
    quiet = sessions.long_session(rng, settings.minutes, pushes=False)
    recording, estimate, trials = _run(policy, quiet, hanging=True, progress=progress)
    actuation, nominal_mass = estimate_actuation(recording, estimate), estimate.build.mass
    fitted = {"mass_kg": abs(estimate.mass - nominal_mass * quiet.conditions.mass_scale)}
    if actuation is not None and actuation.delay is not None:
        fitted["delay_ms"] = 1e3 * abs(actuation.delay - quiet.conditions.delay)
    return Accuracy(
        settings,
        sum(counts.total() for counts in outcomes.values()),
        extra,
        {
            name: {"median": float(np.median(column)), "p95": float(np.percentile(column, 95))}
            for name, column in errors.items()
        },
        {truth: dict(counts) for truth, counts in sorted(outcomes.items())},
        len(trials),
        walking_errors(recording, estimate) | fitted,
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


def _run(
    policy: Policy, scenario: Scenario, *, hanging: bool, progress: bool = False
) -> tuple[Recording, Estimate, list[LoggedTrial]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "session.mcap"
        sessions.record(policy, scenario, path, hanging=hanging, progress=progress)
        recording = read_log(path, PERIOD)
    estimate = estimate_motion(recording)
    return recording, estimate, find_trials(recording, estimate)


def _true_outcome(recording: Recording) -> str:
    truth = recording.truth
    rope = truth["rope_tension"].sum() * CONTROL_PERIOD
    if rope > _ROPE_CATCH:
        return "caught"
    damped = recording.steps_in(Mode.DAMP).any()
    if damped or FALL.too_low(truth["position"][:, 2]).any():
        return "fell"
    return "brushed" if rope else "on its feet"
