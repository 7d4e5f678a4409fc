"""Writes the report: one self-contained page and, beside it, the table and the conditions."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from adp_core.control_settings import Limits
from adp_core.errors import AdpError
from adp_core.files import FileKind, write_files
from adp_experiments.logs import table
from adp_experiments.logs.analysis import Analysis, PushRecord
from adp_experiments.logs.charts import Chart, Series, make_charts
from adp_experiments.logs.curves import thinned
from adp_experiments.logs.groups import MOST_COMPARED, group_trials
from adp_experiments.logs.resimulation import PushResponse
from adp_experiments.logs.sources import Source

_FULL_TRACES = 400
"""With more pushes than this, their traces are thinned to keep the page small."""
_MOST_EVENTS = 2000
"""On the page, for each log. Guards' events and marks go first."""
_KINDS = {
    "page": FileKind("a report", b"<title>ADP push report</title>", (".html",)),
    "csv": FileKind("a report's table", rb"\A\xef\xbb\xbflog,push,[\w,]*,report_version\r"),
    "json": FileKind("a report's table", rb'\A{\s*"report_version"'),
    "conditions": FileKind("a report's conditions", rb"\A# Estimated from .*# The next report"),
}
_CONDITIONS_HEADING = """# Estimated from {}: the variant, the masses, the delay, and the motors'
# strength, damping and friction. The rest is assumed, as is any joint that is not listed.
# The next report of this name replaces this file, so edit a copy.
"""


def check_outputs(
    page: Path, figures: Path | None, force: bool, inputs: Sequence[Path | str | None]
) -> None:
    """Refuse outputs that would replace more than an earlier report and its `figures`."""
    _KINDS["page"].check_output(page, force, inputs)
    kinds = {path: _KINDS[part] for part, path in _files_of(page).items()}
    if figures:
        # Matplotlib takes a second to import.
        from adp_experiments.logs.for_print import files_in

        kinds |= files_in(figures)
    for path, kind in kinds.items():
        kind.check_output(path, force, inputs)


def write_report(
    logs: Sequence[tuple[Source, Analysis, str]],
    page: Path,
    by: Collection[str] = (),
    figures: Path | None = None,
) -> dict[str, Any]:
    """Returns the summary, with the paths of the `files` that were written.

    `logs` also has the name of each one's policy. Trials are grouped by that, and also `by` their
    `label` or `direction`. The folder `figures` gets the comparison for print.
    """
    groups = group_trials([(policy, r) for _, one, policy in logs for r in one.pushes], by)
    files, summary = _files_of(page), table.summary_of(logs, groups)
    charts = make_charts(groups)
    texts = {
        "page": _page([analysis for _, analysis, _ in logs], summary, charts),
        "csv": table.as_csv(summary["pushes"]),
        "json": json.dumps(summary, indent=1, allow_nan=False) + "\n",
    }
    fitted = [
        (one.fit.stepping, s.name, one.conditions)
        for s, one, _ in logs
        if one.fit and one.conditions
    ]
    if fitted:
        _, name, conditions = max(fitted, key=lambda entry: entry[0])
        texts["conditions"] = (
            _CONDITIONS_HEADING.format(table.printable(name)) + conditions.as_yaml()
        )
    write_files({files[part]: text for part, text in texts.items()})
    if not fitted and _KINDS["conditions"].matches(files["conditions"]):
        files["conditions"].unlink()  # It belongs to the report that has just been replaced.
    written = {part: str(files[part]) for part in texts}
    if figures:
        if not groups:
            raise AdpError(f"no trial succeeded or failed, so there are no figures. See {page}")
        from adp_experiments.logs.for_print import write_for_print

        write_for_print(figures, charts, table.group_table(summary))
        written["figures"] = str(figures)
    return summary | {"files": written}


def _files_of(page: Path) -> dict[str, Path]:
    stem = page.stem.removesuffix(".report")
    ends = {"csv": "pushes.csv", "json": "pushes.json", "conditions": "conditions.yaml"}
    return {"page": page} | {part: page.with_name(f"{stem}.{end}") for part, end in ends.items()}


def _page(
    analyses: Sequence[Analysis], summary: dict[str, Any], charts: Mapping[str, Chart]
) -> str:
    records = [record for analysis in analyses for record in analysis.pushes]
    stride, limits = len(records) // _FULL_TRACES + 1, Limits()
    data = summary | {
        "headings": table.headings(summary),
        "notes": [table.notes(row) for row in summary["pushes"]],
        "group_table": table.group_table(summary),
        "most_compared": MOST_COMPARED,
        "charts": {name: _chart(chart) for name, chart in charts.items()},
        "fit_in_words": [table.fit_in_words(about) for about in summary["logs"]],
        "heat_limits": {"casing": limits.casing_hot, "winding": limits.winding_hot},
        "traces": [_trace(record, stride) for record in records],
        "curves": [_curves(analysis) for analysis in analyses],
    }
    here = resources.files(__package__)
    parts = {
        # With no "<" in it, no label can end the script that holds it.
        "DATA": json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        "PLOTLY": (resources.files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
        "SCRIPT": (here / "page.js").read_text("utf-8"),
    }
    return re.sub(r"@@(\w+)@@", lambda m: parts[m[1]], (here / "page.html").read_text("utf-8"))


def _chart(chart: Chart) -> dict[str, Any]:
    def plain(series: Series) -> dict[str, Any]:
        points = {n: _numbers(np.array(getattr(series, n)), 2) for n in ("x", "y", "low", "high")}
        return vars(series) | points

    panels = [(title, list(map(plain, some))) for title, some in chart.panels.items()]
    legend, ticks = list(map(plain, chart.legend)), list(chart.y_ticks)
    return {"x_title": chart.x_title, "legend": legend, "panels": panels, "y_ticks": ticks}


def _trace(record: PushRecord, stride: int) -> dict[str, Any]:
    def motion(source: PushResponse) -> dict[str, list]:
        return {
            "time": _numbers(source.time[::stride], 2),
            "velocity_error": _numbers(np.linalg.norm(source.velocity_error[::stride], axis=1), 2),
            "tilt": _numbers(np.degrees(source.tilt[::stride]), 1),
            "momentum": _numbers(np.linalg.norm(source.angular_momentum[::stride], axis=1), 1),
        }

    trace, run = record.trace, record.simulated
    force, feet = trace.outside_force[::stride], trace.foot_forces[::stride]
    return {
        "estimated": motion(trace),
        "simulated": run and motion(run),
        "horizontal": _numbers(np.linalg.norm(force[:, :2], axis=1), 0),
        "vertical": _numbers(force[:, 2], 0),
        "feet": _numbers(feet.T, 0),
    }


def _curves(analysis: Analysis) -> dict[str, Any]:
    events: list[tuple[float, str, str, str]]
    events = [(time, event.kind, event.name, event.message) for time, event in analysis.events]
    events += [(time, "mark", "", text) for time, text in analysis.marks]
    events.sort(key=lambda event: event[1] not in ("trip", "warning", "mark"))
    shown = sorted(events[:_MOST_EVENTS], key=lambda event: event[0])
    return {
        "joints": [name.removesuffix("_joint") for name in analysis.build.joint_names],
        "motor_load": {name: _numbers(values, 2) for name, values in analysis.motor_load.items()},
        "timing": {name: _numbers(thinned(values), 2) for name, values in analysis.timing.items()},
        "events": [(round(time, 2), *texts) for time, *texts in shown],
        "events_left_out": len(events) - len(shown),
    }


def _numbers(values: np.ndarray, decimals: int) -> list:
    rounded = np.round(values.astype(float), decimals)
    return (rounded if decimals else rounded.astype(int)).tolist()
