"""What the charts that compare groups show. The page and the figures for print both draw these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from adp_core.constants import CONTROL_PERIOD, Array
from adp_experiments.logs.analysis import BEFORE
from adp_experiments.logs.groups import Group, largest, success_by_impulse
from adp_experiments.logs.resimulation import LENGTH, PushResponse
from adp_experiments.logs.statistics import SuccessCurve

Style = Literal["line", "dashes", "band", "bars", "dots", "rings", "ticks"]

NAMES = ("success", "recovery-time", "mean-recovery")

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
"""They stay apart for readers who are colour-blind."""
_GREY = "#7a8492"
_IMPULSE = "impulse (N s)"
_TIMES = np.arange(-BEFORE, LENGTH, CONTROL_PERIOD)


@dataclass(frozen=True)
class Series:
    """One with a `legend` is only an entry of the legend, and has no points."""

    style: Style
    colour: str
    x: Sequence[float] | Array = ()
    y: Sequence[float] | Array = ()
    low: Sequence[float] | Array = ()
    high: Sequence[float] | Array = ()
    """The edges of a band, or the ends of bars."""
    notes: Sequence[str] = ()
    """What is written at the lower end of each bar, on the `side` left or right."""
    side: str = "right"
    pushes: Sequence[int] = ()
    """The number of each point's trial."""
    legend: str = ""


@dataclass(frozen=True)
class Chart:
    """Panels, by the title of their y axis, one above the other on one x axis."""

    x_title: str
    legend: list[Series]
    panels: dict[str, list[Series]]
    y_ticks: Sequence[float] = ()


def make_charts(groups: Sequence[Group]) -> dict[str, Chart]:
    """By their `NAMES`. They show the `largest` groups."""
    drawn = list(zip(largest(groups), _COLOURS, strict=False))
    names = [Series("line", c, legend=f"{g.name} (n = {len(g.records)})") for g, c in drawn]

    def chart(
        x_title: str, panels: dict[str, list[Series]], y_ticks: Sequence[float] = (), **styles: str
    ) -> Chart:
        panels = {title: [one for one in some if len(one.x)] for title, some in panels.items()}
        used = {series.style for some in panels.values() for series in some}
        keys = [
            Series(style, _GREY, legend=styles[style]) for style in get_args(Style) if style in used
        ]
        return Chart(x_title, names + keys, panels, y_ticks)

    success = [s for row, (g, colour) in enumerate(drawn) for s in _success(g, colour, row)]
    times = [s for group, colour in drawn for s in _recovery_times(group, colour)]
    means = {
        title: [s for group, colour in drawn for s in _mean_recovery(group, colour, measure)]
        for title, measure in (("velocity error (m/s)", _speed_error), ("pelvis tilt (°)", _tilt))
    }
    return {
        "success": chart(
            _IMPULSE,
            {"success (%)": success},
            range(0, 101, 20),
            line="fitted curve",
            dashes="simulated",
            bars="rate, 95 % interval and n",
            ticks="trials: succeeded above, failed below",
        ),
        "recovery-time": chart(
            _IMPULSE, {"recovery time (s)": times}, dots="trial", rings="simulated"
        ),
        "mean-recovery": chart(
            "time from the push (s)",
            means,
            line="mean of the successes",
            band="± one standard deviation",
            dashes="simulated",
        ),
    }


def _success(group: Group, colour: str, row: int) -> Iterator[Series]:
    records, offset = list(group.records.values()), 8 + 5 * row
    curves: dict[Style, SuccessCurve | None] = {
        "line": group.curve,
        "dashes": group.simulated_curve,
    }
    for style, curve in curves.items():
        if curve and curve.fitted:
            impulses = np.linspace(*curve.range, 100)
            yield Series(style, colour, impulses, 100 * curve.rate(impulses))
        elif curve and style == "dashes":
            yield Series(style, colour, curve.range, [100.0 * group.simulated[0][1]] * 2)
    bins = success_by_impulse(records)
    low, high = 100 * np.transpose([one["interval"] for one in bins])
    x, rates = [one["mean_Ns"] for one in bins], [100 * one["rate"] for one in bins]
    counts, side = [str(one["trials"]) for one in bins], "right" if row % 2 else "left"
    yield Series("bars", colour, x, rates, low, high, counts, side)
    places = [100 + offset if record.trial.success else -offset for record in records]
    yield Series("ticks", colour, [r.impulse for r in records], places, pushes=list(group.records))


def _recovery_times(group: Group, colour: str) -> Iterator[Series]:
    style: Style
    for style in ("rings", "dots"):
        impulse, time, number = group.recoveries(simulated=style == "rings").T
        yield Series(style, colour, impulse, time, pushes=number.astype(int).tolist())


def _speed_error(response: PushResponse) -> Array:
    return np.linalg.norm(response.velocity_error, axis=1)


def _tilt(response: PushResponse) -> Array:
    return np.degrees(response.tilt)


def _mean_recovery(
    group: Group, colour: str, measure: Callable[[PushResponse], Array]
) -> Iterator[Series]:
    def spread(responses: Sequence[PushResponse]) -> tuple[Array, Array, Array]:
        """Times, mean and standard deviation, wherever at least half of them have a value."""
        rows = [np.interp(_TIMES, r.time, measure(r), np.nan, np.nan) for r in responses]
        table = np.ma.masked_invalid(np.reshape(rows, (-1, len(_TIMES))))
        table = table[:, (kept := table.count(axis=0) >= max(len(rows) / 2, 1))]
        return _TIMES[kept], table.mean(axis=0).filled(0), table.std(axis=0, ddof=1).filled(0)

    successes = [record for record in group.records.values() if record.trial.success]
    time, mean, deviation = spread([record.trace for record in successes])
    yield Series("band", colour, time, mean, np.maximum(mean - deviation, 0), mean + deviation)
    yield Series("line", colour, time, mean)
    runs = [r.simulated for r in successes if r.simulated and r.simulated.outcome != "fell"]
    yield Series("dashes", colour, *spread(runs)[:2])
