"""Writes the report: one self-contained page and, beside it, the table and the conditions."""

import json
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from adp_core.control_settings import Limits
from adp_core.files import FileKind, write_files
from adp_experiments.logs import table
from adp_experiments.logs.analysis import Analysis, PushRecord
from adp_experiments.logs.curves import thinned
from adp_experiments.logs.resimulation import PushResponse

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
_CONDITIONS_HEADING = """# Estimated from {}: variant, mass_scale,
# gear_friction, delay and joint_strength. The rest is assumed.
# The next report of this name replaces this file, so edit a copy.
"""


def check_outputs(page: Path, force: bool, inputs: Sequence[Path | str | None]) -> None:
    """Refuse a `page` that would, with the files beside it, replace more than an earlier report."""
    _KINDS["page"].check_output(page, force, inputs)
    for part, path in _files_of(page).items():
        _KINDS[part].check_output(path, force, inputs)


def write_report(analyses: Sequence[Analysis], page: Path) -> dict[str, Any]:
    """Returns the summary, with the paths of the `files` that were written."""
    files, summary = _files_of(page), table.summary_of(analyses)
    texts = {
        "page": _page(analyses, summary),
        "csv": table.as_csv(summary["pushes"]),
        "json": json.dumps(summary, indent=1, allow_nan=False) + "\n",
    }
    longest = max(analyses, key=lambda one: one.actuation.seconds if one.actuation else 0)
    if longest.conditions:
        name = table.printable(longest.path.name)
        texts["conditions"] = _CONDITIONS_HEADING.format(name) + longest.conditions.as_yaml()
    write_files({files[part]: text for part, text in texts.items()})
    if not longest.conditions and _KINDS["conditions"].matches(files["conditions"]):
        files["conditions"].unlink()  # It belongs to the report that has just been replaced.
    return summary | {"files": {part: str(files[part]) for part in texts}}


def _files_of(page: Path) -> dict[str, Path]:
    stem = page.stem.removesuffix(".report")
    ends = {"csv": "pushes.csv", "json": "pushes.json", "conditions": "conditions.yaml"}
    return {"page": page} | {part: page.with_name(f"{stem}.{end}") for part, end in ends.items()}


def _page(analyses: Sequence[Analysis], summary: dict[str, Any]) -> str:
    records = [record for analysis in analyses for record in analysis.pushes]
    stride, limits = len(records) // _FULL_TRACES + 1, Limits()
    data = summary | {
        "headings": table.headings(summary),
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
    timing = analysis.timing | {"time": analysis.step_times[1:]}
    events: list[tuple[float, str, str, str]]
    events = [(time, event.kind, event.name, event.message) for time, event in analysis.events]
    events += [(time, "mark", "", text) for time, text in analysis.marks]
    events.sort(key=lambda event: event[1] not in ("trip", "warning", "mark"))
    shown = sorted(events[:_MOST_EVENTS], key=lambda event: event[0])
    return {
        "joints": [name.removesuffix("_joint") for name in analysis.build.joint_names],
        "motor_load": {name: _numbers(values, 2) for name, values in analysis.motor_load.items()},
        "timing": {name: _numbers(thinned(values), 2) for name, values in timing.items()},
        "events": [(round(time, 2), *texts) for time, *texts in shown],
        "events_left_out": len(events) - len(shown),
    }


def _numbers(values: np.ndarray, decimals: int) -> list:
    rounded = np.round(values.astype(float), decimals)
    return (rounded if decimals else rounded.astype(int)).tolist()
