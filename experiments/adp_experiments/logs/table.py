"""The table of pushes and its summary, as plain values and as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from adp_experiments.logs import groups
from adp_experiments.logs.actuation import Fitted, JointFit
from adp_experiments.logs.analysis import Analysis, PushRecord
from adp_experiments.logs.groups import Group
from adp_experiments.logs.sources import Source

VERSION = 2
# Each column's heading for people, and how its value follows from a push.
_MEASURES: dict[str, tuple[str, Callable[[PushRecord], Any]]] = {
    "label": ("label", lambda p: p.trial.label),
    "estimated_time_s": ("time (s)", lambda p: round(p.trial.push.time, 2)),
    "estimated_direction_deg": ("direction (deg)", lambda p: round(p.trial.push.direction) % 360),
    "estimated_impulse_Ns": ("impulse (N s)", lambda p: round(p.trial.push.impulse, 1)),
    "measured_impulse_Ns": ("gauge (N s)", lambda p: _rounded(p.measured_impulse, 1)),
    "estimated_duration_s": ("", lambda p: round(p.trial.push.duration, 2)),
    "outcome": ("outcome", lambda p: p.trial.outcome),
    "cause": ("", lambda p: p.trial.cause),
    "success": ("", lambda p: p.trial.success),
    "estimated_steps": ("steps", lambda p: p.trial.steps),
    "estimated_recovery_time_s": ("recovery (s)", lambda p: _rounded(p.trial.recovery_time, 2)),
    "simulated_outcome": ("simulated outcome", lambda p: p.simulated and p.simulated.outcome),
    "simulated_recovery_time_s": (
        "simulated recovery (s)",
        lambda p: p.simulated and _rounded(p.simulated.recovery_time, 2),
    ),
    "simulated_velocity_gap_mps": (
        "simulated gap (m/s)",
        lambda p: _rounded(p.gap_to(p.simulated), 2),
    ),
    "impulse_Ns": ("", lambda p: round(p.impulse, 1)),
    "estimated_point": ("", lambda p: p.trial.push.point),
    "warnings": ("", lambda p: "; ".join(p.trial.warnings)),
    "excluded": ("", lambda p: p.trial.excluded),
    "correction": ("", lambda p: p.trial.correction),
}
COLUMNS = ("log", "push", *_MEASURES, "policy", "push_in_log")
_PERCENTILES = {"median": 50, "p99": 99, "max": 100}
_FACTORS = ("strength", "damping", "friction")

Row = dict[str, Any]


def summary_of(
    logs: Sequence[tuple[Source, Analysis, str]], compared: Sequence[Group]
) -> dict[str, Any]:
    """What `adp report --json` prints. `logs` also has the name of each one's policy."""
    rows: list[Row] = []
    for source, analysis, policy in logs:
        for number, record in enumerate(analysis.pushes, 1):
            measures = {name: of(record) for name, (_, of) in _MEASURES.items()}
            where = {"log": source.name, "push": len(rows) + 1}
            rows.append(where | measures | {"policy": policy, "push_in_log": number})
    # One rate for several policies would be that of none of them.
    one_policy = len({group.policy for group in compared}) == 1
    decided = [record for group in compared for record in group.records.values() if one_policy]
    return {
        "report_version": VERSION,
        "pushes": rows,
        "outcomes": dict(
            Counter("excluded" if row["excluded"] else row["outcome"] for row in rows)
        ),
        "success": groups.success_of(decided) if decided else None,
        "success_by_impulse": groups.success_by_impulse(decided),
        "groups": [group.summary() for group in compared],
        "comparisons": groups.compare(compared),
        "logs": [_about(*log) for log in logs],
    }


def headings(summary: dict[str, Any]) -> dict[str, str]:
    """Those of the columns that people are shown, by column. Empty columns are left out."""
    shown = {"push": "#"} | ({"log": "log", "policy": "policy"} if len(summary["logs"]) > 1 else {})
    for name, (heading, _) in _MEASURES.items():
        if heading and any(row[name] not in (None, "") for row in summary["pushes"]):
            shown[name] = heading
    return shown


def notes(row: Row) -> str:
    """All that is said of a trial in words."""
    excluded = row["excluded"] and f"excluded: {row['excluded']}"
    return "; ".join(filter(None, (row["cause"], excluded, row["correction"], row["warnings"])))


def group_table(summary: dict[str, Any]) -> list[list[str]]:
    """The groups as text, under a row of headings. In brackets are 95 % intervals."""

    def cells(scores: dict[str, Any] | None) -> list[str]:
        if scores is None:
            return ["", "", ""]
        success, time = scores["success"], scores["median_recovery_time_s"]
        rate = "{:.0f} [{:.0f}, {:.0f}]".format(
            *np.multiply(100, [success["rate"], *success["interval"]])
        )
        return [rate, _j80_text(**scores["j80_Ns"]), "" if time is None else f"{time:.2f}"]

    table = [["group", "n", "impulses (N s)", "success (%)", "J80 (N s)", "recovery (s)"]]
    table[0] += ["sim. success (%)", "sim. J80 (N s)", "sim. recovery (s)"]
    for group in summary["groups"]:
        span = "{:.0f} to {:.0f}".format(*group["impulse_range_Ns"])
        about = [printable(group["name"]), str(group["success"]["trials"]), span]
        table.append(about + cells(group) + cells(group["simulated"]))
    simulated = any(group["simulated"] for group in summary["groups"])
    return table if simulated else [row[:-3] for row in table]


def fit_in_words(about: dict[str, Any]) -> str:
    """How much closer the fitted conditions have brought the re-simulation of one log."""
    if not (gaps := about["resimulation"]):
        return ""
    before, after, count = gaps["gap_before_fit_mps"], gaps["gap_after_fit_mps"], gaps["pushes"]
    gain = 1 - after / max(before, 1e-3)
    change = (
        f"{abs(gain):.0%} {'closer' if gain > 0 else 'further'}"
        if abs(gain) >= 0.05
        else "about the same"
    )
    return (
        f"Over {count} of its pushes, the re-simulated velocity is {after:.2f} m/s from the "
        f"log's with the fitted conditions, and {before:.2f} m/s without them: {change}."
    )


def _j80_text(value: float | None, interval: Sequence[float | None]) -> str:
    low, high = interval
    if low and high:
        return (f"{value:.0f} " if value else "") + f"[{low:.0f}, {high:.0f}]"
    return f"over {low:.0f}" if low else f"under {high:.0f}" if high else "unknown"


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


def _about(source: Source, analysis: Analysis, policy: str) -> dict[str, Any]:
    fit = analysis.fit
    actuation = fit.actuation if fit else None
    torso, hand = fit.added_masses if fit else (None, None)
    copies = [f"{name} is a copy of it, and is left out" for name in source.copies]
    return {
        "name": source.name,
        "policy": policy,
        "policy_sha256": analysis.policy,
        "start_unix_s": round(analysis.start, 3),
        "duration_s": round(analysis.duration, 2),
        "variant": analysis.build.variant,
        "state_rate_hz": round(analysis.state_rate),
        "weighed_mass_kg": analysis.weighed_mass,
        "estimated_mass_kg": fit and round(fit.apparent_mass, 1),
        "torque_scale": round(fit.torque_scale, 3) if fit and analysis.weighed_mass else None,
        "fitted_span_s": fit and [round(time, 1) for time in fit.span],
        **_with_interval("torso_payload_kg", torso, 2),
        **_with_interval("hand_mass_kg", hand, 2),
        **_with_interval("delay_s", actuation.delay if actuation else None, 3),
        "joints": [_joint(joint) for joint in (actuation.joints if actuation else ())],
        "resimulation": _gaps(analysis.pushes),
        "timing_ms": {
            name: {key: round(float(np.percentile(ms, at)), 2) for key, at in _PERCENTILES.items()}
            for name, ms in analysis.timing.items()
            if len(ms) and name != "time"
        },
        "guard_events": [
            {"time_s": round(time, 2), "kind": e.kind, "guard": e.name, "message": e.message}
            for time, e in analysis.events
            if e.kind in ("trip", "warning")
        ],
        "gauge_offset_s": _rounded(analysis.gauge_offset, 3),
        "problems": copies + analysis.problems,
    }


def _joint(joint: JointFit) -> dict[str, Any]:
    about: dict[str, Any] = {"name": joint.name}
    for factor in _FACTORS:
        about |= _with_interval(factor, getattr(joint, factor), 3)
    return about | {
        "position_error_rad": round(joint.position_error, 4),
        "torque_error_Nm": round(joint.torque_error, 3),
    }


def _with_interval(name: str, fitted: Fitted | None, decimals: int) -> dict[str, Any]:
    return {
        f"estimated_{name}": fitted and round(fitted.value, decimals),
        f"{name}_interval": fitted and [round(fitted.low, decimals), round(fitted.high, decimals)],
    }


def _gaps(records: Sequence[PushRecord]) -> dict[str, Any] | None:
    """Means over the trials that succeeded. A fall or a catch would outweigh all the others."""
    compared = [record for record in records if record.unfitted and record.trial.success]
    if not compared:
        return None
    gaps = np.array([(r.gap_to(r.unfitted), r.gap_to(r.simulated)) for r in compared], float)
    before, after = gaps.mean(axis=0).round(3).tolist()
    return {"pushes": len(compared), "gap_before_fit_mps": before, "gap_after_fit_mps": after}


def _rounded(value: float | None, decimals: int) -> float | None:
    return None if value is None else round(value, decimals)
