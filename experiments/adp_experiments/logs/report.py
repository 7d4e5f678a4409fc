"""Writes the report: one self-contained page and, beside it, the table and the conditions."""

import json
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from adp_core import g1
from adp_core.control_settings import Limits
from adp_experiments.logs import table
from adp_experiments.logs.analysis import Analysis, PushRecord

_FULL_TRACES = 400
"""With more pushes than this, their traces are thinned to keep the page small."""
_MOST_EVENTS = 2000
"""On the page, for each log. Guards' events and marks go first."""


def files_of(page: Path) -> dict[str, Path]:
    """Where each part of a report goes."""
    stem = page.stem.removesuffix(".report")
    return {
        "page": page,
        "csv": page.with_name(f"{stem}.pushes.csv"),
        "json": page.with_name(f"{stem}.pushes.json"),
        "conditions": page.with_name(f"{stem}.conditions.yaml"),
    }


def write_report(analyses: Sequence[Analysis], page: Path) -> dict[str, Any]:
    """Returns the summary, with the paths of the `files` that were written."""
    files, summary = files_of(page), table.summary_of(analyses)
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(_page(analyses, summary), encoding="utf-8")
    table.write_csv(summary["pushes"], files["csv"])
    files["json"].write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n")
    longest = max(
        analyses, key=lambda analysis: analysis.actuation.seconds if analysis.actuation else 0
    )
    if longest.conditions is None:
        del files["conditions"]
    else:
        heading = (
            f"# Estimated from {table.printable(longest.path.name)}: variant, mass_scale,\n"
            "# gear_friction, delay and joint_strength. The rest is assumed.\n"
            "# The next report of this name replaces this file, so edit a copy.\n"
        )
        files["conditions"].write_text(heading + longest.conditions.as_yaml(), encoding="utf-8")
    return summary | {"files": {kind: str(path) for kind, path in files.items()}}


def _page(analyses: Sequence[Analysis], summary: dict[str, Any]) -> str:
    records = [record for analysis in analyses for record in analysis.pushes]
    stride, limits = len(records) // _FULL_TRACES + 1, Limits()
    data = summary | {
        "joints": [name.removesuffix("_joint") for name in g1.JOINT_NAMES],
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
    def motion(source: Any, time: np.ndarray) -> dict[str, list]:
        return {
            "time": _numbers(time[::stride], 2),
            "velocity_error": _numbers(np.linalg.norm(source.velocity_error[::stride], axis=1), 2),
            "tilt": _numbers(np.degrees(source.tilt[::stride]), 1),
            "momentum": _numbers(np.linalg.norm(source.angular_momentum[::stride], axis=1), 1),
        }

    trace, run = record.trace, record.simulated
    force, feet = trace.outside_force[::stride], trace.foot_forces[::stride]
    return {
        "estimated": motion(trace, trace.time),
        "simulated": run and motion(run, run.time - record.trial.push.time),
        "horizontal": _numbers(np.linalg.norm(force[:, :2], axis=1), 0),
        "vertical": _numbers(force[:, 2], 0),
        "feet": _numbers(feet.T, 0),
    }


def _curves(analysis: Analysis) -> dict[str, Any]:
    timing = analysis.timing
    events: list[tuple[float, str, str, str]]
    events = [(time, event.kind, event.name, event.message) for time, event in analysis.events]
    events += [(time, "mark", "", text) for time, text in analysis.marks]
    events.sort(key=lambda event: event[1] not in ("trip", "warning", "mark"))
    shown = sorted(events[:_MOST_EVENTS], key=lambda event: event[0])
    return {
        "strain": {name: _numbers(values, 2) for name, values in vars(analysis.strain).items()},
        "timing": {
            "time": _numbers(timing.time, 2),
            **{name: _numbers(1e3 * getattr(timing, name), 2) for name in timing.percentiles},
        },
        "events": [(round(time, 2), *texts) for time, *texts in shown],
        "events_left_out": len(events) - len(shown),
    }


def _numbers(values: np.ndarray, decimals: int) -> list:
    rounded = np.round(values.astype(float), decimals)
    return (rounded if decimals else rounded.astype(int)).tolist()
