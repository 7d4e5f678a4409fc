"""Writes the comparison for a paper: its charts as PDF and SVG, and its table as LaTeX."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adp_core.files import STAMP, FileKind, write_files
from adp_experiments.figures import VECTOR_PLOT, rendered
from adp_experiments.logs.charts import NAMES, Chart, Series

_TABLE = FileKind("a report's LaTeX table", rf"\A% {STAMP}".encode(), (".tex",))
_WIDTH = 3.5
"""Inches: one column of a paper."""
_STYLE: Any = {
    "font.size": 8,
    "legend.fontsize": 6.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,
    "text.usetex": False,
}
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}"}  # After a row's end, LaTeX would take these for its options.
)


def files_in(folder: Path) -> dict[Path, FileKind]:
    plots = {folder / f"{name}{end}": VECTOR_PLOT for name in NAMES for end in VECTOR_PLOT.suffixes}
    return plots | {folder / "table.tex": _TABLE}


def write_for_print(
    folder: Path, charts: Mapping[str, Chart], table: Sequence[Sequence[str]]
) -> None:
    """The first row of `table` has the headings."""
    contents: dict[Path, bytes | str] = {folder / "table.tex": _latex(table)}
    with rc_context(_STYLE):
        for name, chart in charts.items():
            figure = _figure(chart)
            contents |= {
                folder / f"{name}{end}": rendered(figure, end) for end in VECTOR_PLOT.suffixes
            }
    write_files(contents)


def _latex(table: Sequence[Sequence[str]]) -> str:
    headings, *rows = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in table)
    lines = [f"% {STAMP}. It needs \\usepackage{{booktabs}}. Intervals are 95 %."]
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}", r"\toprule", headings]
    return "\n".join([*lines, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _figure(chart: Chart) -> Figure:
    texts = [textwrap.fill(entry.legend, 30, max_lines=3) for entry in chart.legend]
    lines = sum(text.count("\n") + 1 for text in texts)
    figure = Figure((_WIDTH, 1.2 + 1.1 * len(chart.panels) + 0.08 * lines), layout="constrained")
    panels = figure.subplots(len(chart.panels), sharex=True, squeeze=False)[:, 0]
    for axes, (title, some) in zip(panels, chart.panels.items(), strict=True):
        for series in some:
            _draw(axes, series)
        axes.set_ylabel(title)
        axes.grid(linewidth=0.3, alpha=0.6)
        if chart.y_ticks:
            axes.set_yticks(chart.y_ticks)
        else:
            axes.update_datalim([(0, 0)], updatex=False)
            axes.autoscale_view()
    axes.set_xlabel(chart.x_title)
    keys = [_draw(axes, entry) for entry in chart.legend]
    figure.legend(keys, texts, loc="outside upper center", ncols=2, frameon=False)
    return figure


def _draw(axes: Axes, series: Series) -> Artist:
    x, y, colour = series.x, series.y, series.colour
    if series.style == "band":
        return axes.fill_between(x, series.low, series.high, color=colour, alpha=0.2, linewidth=0)
    if series.style == "bars":
        axes.vlines(x, series.low, series.high, colour, linewidth=0.6, alpha=0.7)
        align = "left" if series.side == "right" else "right"
        for at, bottom, note in zip(x, series.low, series.notes, strict=True):
            axes.text(at, bottom + 3, f" {note} ", color=colour, size=6, ha=align)
    marks = {"line": "-", "dashes": "--", "bars": "s", "dots": "o", "rings": "o", "ticks": "|"}
    face = "none" if series.style == "rings" else colour
    size: dict[str, Any] = {"linewidth": 1.1, "markersize": 3.5, "markeredgewidth": 0.7}
    return axes.plot(x, y, marks[series.style], color=colour, markerfacecolor=face, **size)[0]
