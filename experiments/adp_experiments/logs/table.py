"""The table of pushes and its summary, as plain values and as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adp_experiments.logs.analysis import Analysis, PushRecord
from adp_experiments.measures import wilson

VERSION = 1
IMPULSE_BIN = 20
"""N s."""
# Each column's heading for people, and how its value follows from a push.
_MEASURES: dict[str, tuple[str, Callable[[PushRecord], Any]]] = {
    "label": ("label", lambda p: p.trial.label),
    "estimated_time_s": ("time (s)", lambda p: round(p.trial.push.time, 2)),
    "estimated_direction_deg": ("direction (deg)", lambda p: round(p.trial.push.direction) % 360),
    "estimated_impulse_Ns": ("impulse (N s)", lambda p: round(p.trial.push.impulse, 1)),
    "measured_impulse_Ns": ("gauge (N s)", lambda p: _rounded(p.measured_impulse, 1)),
    "estimated_duration_s": ("", lambda p: round(p.trial.push.duration, 2)),
    "outcome": ("outcome", lambda p: p.trial.outcome),
    "cause": ("cause", lambda p: p.trial.cause),
    "success": ("", lambda p: p.trial.success),
    "estimated_steps": ("steps", lambda p: p.trial.steps),
    "estimated_recovery_time_s": ("recovery (s)", lambda p: _rounded(p.trial.recovery_time, 2)),
    "simulated_outcome": ("simulated outcome", lambda p: p.simulated and p.simulated.outcome),
    "simulated_recovery_time_s": (
        "simulated recovery (s)",
        lambda p: p.simulated and _rounded(p.simulated.recovery_time, 2),
    ),
    "simulated_velocity_gap_mps": ("simulated gap (m/s)", lambda p: _rounded(p.simulation_gap, 2)),
}
COLUMNS = ("log", "push", *_MEASURES)
_PERCENTILES = {"median": 50, "p99": 99, "max": 100}

Row = dict[str, Any]


def summary_of(analyses: Sequence[Analysis]) -> dict[str, Any]:
    """What `adp report --json` prints."""
    pushes = [(analysis.path.name, record) for analysis in analyses for record in analysis.pushes]
    rows = [_row(log, number, record) for number, (log, record) in enumerate(pushes, 1)]
    decided = [row for row in rows if row["success"] is not None]
    bins: dict[int, list[Row]] = {}
    for row in sorted(decided, key=_impulse):
        bins.setdefault(int(_impulse(row) // IMPULSE_BIN) * IMPULSE_BIN, []).append(row)
    return {
        "report_version": VERSION,
        "pushes": rows,
        "outcomes": dict(Counter(row["outcome"] for row in rows)),
        "success": _success(decided) if decided else None,
        "success_by_impulse": [
            {"from_Ns": low, "to_Ns": low + IMPULSE_BIN, **_success(some)}
            for low, some in bins.items()
        ],
        "logs": [_about(analysis) for analysis in analyses],
    }


def headings(summary: dict[str, Any]) -> dict[str, str]:
    """Those of the columns that people are shown, by column. Empty columns are left out."""
    shown = {"push": "#"} | ({"log": "log"} if len(summary["logs"]) > 1 else {})
    for name, (heading, _) in _MEASURES.items():
        if heading and any(row[name] not in (None, "") for row in summary["pushes"]):
            shown[name] = heading
    return shown


def as_csv(rows: Sequence[Row]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow([*COLUMNS, "report_version"])
    writer.writerows([*(_cell(row[name]) for name in COLUMNS), VERSION] for row in rows)
    # Without the byte-order mark, Excel does not read the file as UTF-8.
    return "\ufeff" + text.getvalue()


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from taking text for a formula, a number or a date."""
    if not isinstance(value, str) or not value:
        return value
    # Where lists are separated by semicolons, a cell can begin after one.
    text = re.sub(r';(?=[\s"]*[-+=@])', ";'", printable(value))
    return text if text[0].isalpha() else f"'{text}"


def _row(log: str, number: int, record: PushRecord) -> Row:
    return {"log": log, "push": number} | {name: of(record) for name, (_, of) in _MEASURES.items()}


def _impulse(row: Row) -> float:
    return row["measured_impulse_Ns"] or row["estimated_impulse_Ns"]


def _success(rows: Sequence[Row]) -> dict[str, Any]:
    count = sum(row["success"] for row in rows)
    interval = [round(bound, 3) for bound in wilson(count, len(rows))]
    rate = round(count / len(rows), 3)
    return {"successes": count, "trials": len(rows), "rate": rate, "interval": interval}


def _about(analysis: Analysis) -> dict[str, Any]:
    actuation = analysis.actuation
    return {
        "name": analysis.path.name,
        "start_unix_s": round(analysis.start, 3),
        "duration_s": round(analysis.duration, 2),
        "variant": analysis.build.variant,
        "state_rate_hz": round(analysis.state_rate),
        "estimated_mass_kg": round(analysis.mass, 1),
        "estimated_delay_s": actuation.delay if actuation else None,
        "joints": [
            {
                "name": joint.name,
                "estimated_strength": _rounded(joint.strength, 3),
                "position_error_rad": round(joint.position_error, 4),
                "torque_error_Nm": round(joint.torque_error, 3),
            }
            for joint in (actuation.joints if actuation else ())
        ],
        "timing_ms": {
            name: {key: round(float(np.percentile(ms, at)), 2) for key, at in _PERCENTILES.items()}
            for name, ms in analysis.timing.items()
            if len(ms)
        },
        "guard_events": [
            {"time_s": round(time, 2), "kind": e.kind, "guard": e.name, "message": e.message}
            for time, e in analysis.events
            if e.kind in ("trip", "warning")
        ],
        "gauge_offset_s": _rounded(analysis.gauge_offset, 3),
        "problems": analysis.problems,
    }


def _rounded(value: float | None, decimals: int) -> float | None:
    return None if value is None else round(value, decimals)
