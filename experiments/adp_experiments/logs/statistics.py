"""Success against impulse as a fitted curve, and tests of whether two sets of trials differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp, ndtr, ndtri, stdtr

from adp_core.constants import Array
from adp_experiments.measures import Z95

LEVEL, POWER = 0.05, 0.8
"""Of a test, and of the experiment for which the number of trials is given."""
MOST_TRIALS = 10_000

_J80S = np.geomspace(2, 2000, 700)
"""N s."""
_STEEPNESSES = np.geomspace(1.5, 80, 24)
_STEEPNESS_PRIOR = -0.5 * np.log(_STEEPNESSES / 10) ** 2
"""Log-normal. Shoves of one kind fall off with about 30, and those of mixed kinds with about 6."""
_ODDS = math.log(0.8 / 0.2)


@dataclass(frozen=True)
class J80:
    """N s. None stands for what the trials do not tell: an open end, or a value outside them."""

    value: float | None
    low: float | None
    high: float | None


class SuccessCurve:
    """A logistic curve in the logarithm of the impulse, with J80 and a steepness as parameters.

    The steepness is integrated out. So the fit also holds where all successes lie below all
    failures, as they do in most small experiments, and where plain logistic regression diverges.
    """

    def __init__(self, impulses: Sequence[float], successes: Sequence[bool]) -> None:
        self.trials, self.range = len(impulses), (min(impulses), max(impulses))
        signs, distances = np.where(successes, 1.0, -1.0), np.log(np.divide.outer(_J80S, impulses))
        fits = [
            -np.logaddexp(0, -signs * (_ODDS + k * distances)).sum(axis=1) for k in _STEEPNESSES
        ]
        joint = np.array(fits) + _STEEPNESS_PRIOR[:, None]
        self.log_likelihood: Array = logsumexp(joint, axis=0)
        """Of each candidate for J80."""
        best = int(self.log_likelihood.argmax())
        self._j80, self._steepness = _J80S[best], _STEEPNESSES[joint[:, best].argmax()]
        self.fitted = any(successes) and not all(successes)
        """Whether there is a curve. If not, J80 has only a bound."""

    def rate(self, impulses: Array) -> Array:
        return expit(_ODDS + self._steepness * np.log(self._j80 / impulses))

    @property
    def j80(self) -> J80:
        """With its 95 % likelihood interval."""
        likely = _J80S[self.log_likelihood > self.log_likelihood.max() - Z95**2 / 2].tolist()
        least, most = self.range
        low, high = min(likely[0], most), max(likely[-1], least)
        return J80(
            float(self._j80) if self.fitted and least <= self._j80 <= most else None,
            low if likely[0] > _J80S[0] else None,
            high if likely[-1] < _J80S[-1] else None,
        )


@dataclass(frozen=True)
class Contrast:
    """One test of a first set of trials against a second."""

    first_is_higher: bool
    p: float
    """Two-sided."""

    def more_trials(self, trials: int, level: float = LEVEL) -> int | None:
        """How many more than its `trials` each set needs to show a difference of the size seen.

        None if that is over `MOST_TRIALS`.
        """
        needed, seen = ndtri(POWER) - ndtri(level / 2), max(-ndtri(self.p / 2), 1e-9)
        more = math.ceil(trials * ((needed / seen) ** 2 - 1))
        return max(more, 0) if more <= MOST_TRIALS else None


def contrast_j80(first: SuccessCurve, second: SuccessCurve) -> Contrast:
    """A likelihood-ratio test of one J80 for both."""
    one, other = first.log_likelihood, second.log_likelihood
    ratio = 2 * (one.max() + other.max() - (one + other).max())
    return Contrast(bool(one.argmax() > other.argmax()), 2 * float(ndtr(-math.sqrt(max(ratio, 0)))))


def contrast_recovery(first: Array, second: Array) -> tuple[float, Contrast] | None:
    """Seconds by which the first set recovers later at equal impulse, and a t-test of them.

    Each set has rows of impulse and recovery time. None if they are too few, or share no impulses.
    """
    if min(len(first), len(second)) < 3:
        return None
    if first[:, 0].min() > 1.1 * second[:, 0].max() or second[:, 0].min() > 1.1 * first[:, 0].max():
        return None
    impulse, time = np.vstack([first, second]).T
    design = np.column_stack([np.arange(len(time)) < len(first), impulse, np.ones(len(time))])
    inverse, freedom = np.linalg.pinv(design), len(time) - 3
    later = float(inverse[0] @ time)
    variance = np.square(time - design @ inverse @ time).sum() / freedom * (inverse[0] @ inverse[0])
    return later, Contrast(
        later > 0, 2 * float(stdtr(freedom, -abs(later) / max(variance**0.5, 1e-6)))
    )
