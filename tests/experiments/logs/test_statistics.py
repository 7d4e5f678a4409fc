"""The intervals and tests keep their promises on made-up experiments whose truth is known."""

import itertools

import numpy as np
import pytest
from scipy import stats

from adp_experiments.logs.statistics import SuccessCurve, contrast_j80, contrast_recovery


def experiment(rng, j80, trials):
    """Its truth is a normal curve, which is not the one that is fitted."""
    impulses = rng.uniform(30, 120, trials)
    limits = j80 + 12 * (rng.standard_normal(trials) + stats.norm.ppf(0.8))
    return SuccessCurve(impulses.tolist(), (impulses < limits).tolist())


def test_the_interval_holds_the_true_j80_and_like_policies_seldom_differ():
    rng = np.random.default_rng(0)
    curves = [experiment(rng, 70, 24) for _ in range(120)]
    held = [(c.j80.low or 0) < 70 < (c.j80.high or np.inf) for c in curves]
    assert np.mean(held) > 0.9
    assert np.median([c.j80.value for c in curves]) == pytest.approx(70, abs=3)
    assert np.mean([contrast_j80(*pair).p < 0.05 for pair in itertools.pairwise(curves)]) < 0.1


def test_the_number_of_trials_that_is_asked_for_shows_the_difference():
    rng = np.random.default_rng(1)
    seen = contrast_j80(experiment(rng, 85, 400), experiment(rng, 65, 400))
    assert seen.first_is_higher and seen.more_trials(400) == 0
    # The same difference, as a tenth of those trials would show it.
    pilot = type(seen)(True, 2 * stats.norm.sf(stats.norm.isf(seen.p / 2) / 10**0.5))
    trials = 40 + pilot.more_trials(40)
    shown = [
        contrast_j80(experiment(rng, 85, trials), experiment(rng, 65, trials)).p < 0.05
        for _ in range(30)
    ]
    assert np.mean(shown) > 0.6


def test_without_a_failure_j80_has_only_a_lower_bound():
    j80 = SuccessCurve([30, 40, 50] * 10, [True] * 30).j80
    assert (j80.value, j80.high) == (None, None) and 40 < j80.low <= 50


def test_recovery_times_are_compared_at_equal_impulse():
    rng = np.random.default_rng(2)

    def recoveries(low, high, later):
        impulses = rng.uniform(low, high, 20)
        return np.column_stack([impulses, impulses / 50 + later + rng.normal(0, 0.1, 20)])

    gentle = recoveries(20, 60, 0)
    assert contrast_recovery(recoveries(40, 90, 0), gentle)[1].p > 0.05
    later, contrast = contrast_recovery(recoveries(40, 90, 0.3), gentle)
    assert later == pytest.approx(0.3, abs=0.1) and contrast.p < 0.001
    assert contrast_recovery(recoveries(80, 90, 0), gentle) is None
