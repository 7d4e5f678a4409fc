"""The measures that evaluation and log analysis share, and the array helpers behind them."""

import math

import numpy as np
from numpy.typing import NDArray

from adp_core.constants import Array

RECOVERY_WINDOW = 0.5
"""Seconds over which velocity is averaged to tell whether the robot has recovered."""
RECOVERY_TOLERANCE = 0.3
"""m/s."""
Z95 = 1.959964


def recovery_time(time: Array, error: Array, calm: float = 0.0) -> float | None:
    """Seconds from `time[0]` to the end of the last window whose mean velocity is off the command.

    `error` is the planar velocity error (m/s) from each `time` to the next. With `calm`, the search
    ends once the windows have been within tolerance for that many seconds, and gives None if they
    never are: in a log, what follows may be the operator's next command.
    """
    period = float(np.median(np.diff(time))) if len(error) else RECOVERY_WINDOW
    width = round(RECOVERY_WINDOW / period)
    off = np.linalg.norm(window_means(error, width), axis=1) > RECOVERY_TOLERANCE
    if calm:
        ends = [first for first, last in runs(~off) if last - first >= round(calm / period)]
        if not ends:
            return None
        off = off[: ends[0]]
    return float(time[np.flatnonzero(off)[-1] + width] - time[0]) if off.any() else 0.0


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's 95 % interval for a rate of success."""
    middle = (successes + Z95**2 / 2) / (trials + Z95**2)
    spread = math.sqrt(successes * (trials - successes) / trials + Z95**2 / 4)
    half = Z95 * spread / (trials + Z95**2)
    return max(middle - half, 0.0), min(middle + half, 1.0)


def window_means(values: Array, width: int) -> Array:
    """The mean of every `width` consecutive rows."""
    sums = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])
    return (sums[width:] - sums[:-width]) / width


def runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first index of each run of true values, and the one after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
