"""The estimator uses Pinocchio, and is held against MuJoCo's ground truth."""

import numpy as np
import pytest

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD
from adp_experiments.evaluation.motion import Trajectory
from adp_experiments.logs.accuracy import AccuracySettings, measure_accuracy, walking_errors
from adp_experiments.logs.analysis import analyse
from adp_experiments.logs.estimate import PERIOD, estimate_motion
from adp_experiments.logs.outcomes import find_trials, settling_time
from adp_recording import messages
from adp_recording.arrays import read_log


def trials_in(path):
    recording = read_log(path, PERIOD)
    return find_trials(recording, estimate_motion(recording))


def shove(at, direction, force, duration=0.15):
    return {"at": at, "push": {"direction": direction, "force": force, "duration": duration}}


@pytest.fixture(scope="module")
def analysis(pushed):
    return analyse(pushed)


def test_pushes_are_found_without_the_truths_topics(pushed, edited):
    blind = edited(pushed, lambda topic, _, data: None if topic.startswith("/truth") else data)
    trials = trials_in(blind)
    assert [trial.outcome for trial in trials] == ["recovered", "recovered", "fell"]
    pushes = [trial.push for trial in trials]
    assert [push.time for push in pushes] == pytest.approx([2, 6, 11], abs=0.04)
    assert [push.impulse for push in pushes] == pytest.approx([30, 24, 200], rel=0.15)
    assert [push.direction for push in pushes] == pytest.approx([20, 200, 100], abs=8)


def test_the_papers_features_follow_the_truth(pushed, edited):
    recording = read_log(edited(pushed, lambda _, time, data: data if time < 11 else None), PERIOD)
    estimate = estimate_motion(recording)
    errors = walking_errors(recording, estimate)
    assert errors["com_velocity_mps"] < 0.1
    assert errors["angular_momentum_kgm2ps"] < 0.4
    assert errors["foot_force_N"] < 100
    assert errors["wrong_contacts_percent"] < 12
    assert estimate.mass == pytest.approx(1.05 * g1.STANDARD.mass, rel=0.03)


def test_steps_are_the_true_touchdowns(pushed, analysis):
    truth, trial = read_log(pushed, PERIOD).truth, analysis.pushes[0].trial
    loaded = truth["foot_forces"][:, [2, 5]] > 50
    lands = loaded[3:] & ~loaded[2:-1] & ~loaded[1:-2] & ~loaded[:-3]
    since = truth["time"][3:] - trial.push.time
    true = lands[(since > 0) & (since <= max(trial.recovery_time, 0.5))].sum()
    assert true > 0
    assert abs(trial.steps - true) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_recovery_time_is_the_benchmarks(seed):
    rng, time = np.random.default_rng(seed), np.arange(501) * CONTROL_PERIOD
    velocity = rng.uniform(1, 3) * np.exp(-time[:-1, None] / rng.uniform(0.3, 1)) * [0.6, 0.8]
    path = np.vstack([[0, 0], np.cumsum(velocity, axis=0) * CONTROL_PERIOD])
    expected = Trajectory(time, np.zeros(501), path).recovery_time((0, 0, 0))
    assert settling_time(velocity, CONTROL_PERIOD) == pytest.approx(expected)
    assert settling_time(velocity + 1, CONTROL_PERIOD) is None


def test_gantry_handling_is_no_push(handled):
    assert trials_in(handled) == []


def test_a_jump_in_velocity_is_a_push(record):
    path = record(5, [{"at": 1.5, "push": {"direction": "right", "dv": 1.0}}], "nominal")
    (trial,) = trials_in(path)
    assert (trial.push.impulse, trial.push.direction) == pytest.approx((33.3, 270), abs=4)


@pytest.mark.parametrize(
    "help_",
    [
        [{"at": 1.7, "gantry": "catch"}, {"at": 1.8, "gantry": "hoist"}],
        [shove(1.8, 180, 200)],
    ],
    ids=["harness", "hand"],
)
def test_help_is_found_and_is_no_success(record, help_):
    (trial,) = trials_in(record(5, [shove(1.5, 0, 250), *help_]))
    assert (trial.outcome, trial.recovery_time) == ("assisted", None)


def test_marks_label_later_pushes_and_disown_the_last(pushed, edited):
    marks = [(4, "from behind"), (9, "Assisted: I held the rope")]
    trials = trials_in(edited(pushed, marks=marks))
    assert [(trial.label, trial.outcome) for trial in trials] == [
        ("", "recovered"),
        ("from behind", "assisted"),
        ("from behind", "fell"),
    ]


@pytest.mark.parametrize(
    ("lost", "cause"), [((2.6, 99), "the log ends"), ((2.6, 3), "the log has a gap")]
)
def test_a_recovery_that_was_not_seen_is_no_success(pushed, edited, lost, cause):
    def lose(topic, time, data):
        return None if topic == messages.STATE_TOPIC and lost[0] < time < lost[1] else data

    first, *others = trials_in(edited(pushed, lose))
    assert (first.outcome, first.cause) == ("undecided", cause)
    assert all(trial.push.time > 5.9 for trial in others)


def test_the_delay_and_the_weak_joint_become_conditions(analysis):
    conditions = analysis.conditions
    assert conditions.delay == pytest.approx(0.014, abs=0.0015)
    assert conditions.joint_strength == pytest.approx({"left_hip_roll_joint": 0.85}, abs=0.02)
    assert conditions.mass_scale == pytest.approx(1.05, abs=0.03)
    assert conditions.gear_friction


def test_the_resimulation_follows_the_record(analysis):
    assert [record.simulated.outcome == "fell" for record in analysis.pushes] == [
        False,
        False,
        True,
    ]
    for record in analysis.pushes[:2]:
        peak = np.linalg.norm(record.trace.velocity_error, axis=1).max()
        assert record.simulation_gap < 0.4 * peak


def test_a_push_on_a_robot_that_balances_in_stand_is_resimulated(record):
    events = [{"at": 0, "gantry": "release"}, {"at": 0.5, "request": "stand"}, shove(3, 90, 200)]
    (push,) = analyse(record(6, events)).pushes
    assert (push.trial.outcome, push.simulated.outcome) == ("recovered", "recovered")


def test_the_accuracy_run_compares_with_the_truth(policy):
    accuracy = measure_accuracy(policy, AccuracySettings(pushes=3, minutes=1))
    assert [check.name for check in accuracy.checks if not check.passed] == []
    assert 0 < accuracy.errors["impulse_percent"]["median"] < 15
