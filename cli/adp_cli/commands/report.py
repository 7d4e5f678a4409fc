"""Find and measure the pushes in logs, and write one HTML page about them.

The table also comes as CSV and JSON, and the estimated delay and joint strengths as conditions for
adp bench and adp train. A rosbag2 recording of the vendor's LowState serves as a log.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from adp_cli import measuring
from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", type=Path, nargs="+", metavar="LOG", help=".mcap, .db3 or a rosbag2 folder")
    add(
        "-o", "--output", type=Path, metavar="FILE", help="default: LOG.report.html, beside the log"
    )
    add(
        "--gauge",
        type=Path,
        action="append",
        metavar="CSV",
        help="a force gauge's time and force; with several logs, once for each, in their order",
    )
    add(
        "--gauge-offset",
        type=float,
        action="append",
        metavar="S",
        help="seconds to add to each gauge's times (default: found from the pushes)",
    )
    add(
        "--conditions",
        default="realistic",
        metavar="NAME",
        help="for the re-simulation, where the log tells nothing: realistic (default), nominal or "
        "a YAML file",
    )
    measuring.add_options(parser, "set", "force", "json")


def run(args: argparse.Namespace) -> int:
    import json

    from adp_experiments.logs.analysis import analyse
    from adp_experiments.logs.report import check_outputs, write_report
    from adp_experiments.logs.table import printable
    from adp_recording.log import Log
    from adp_sim.conditions import load_conditions

    gauges, offsets = _gauges(args)
    given = list(zip(map(Log, args.logs), gauges, offsets, strict=True))
    if len({log.path.resolve() for log, *_ in given}) < len(given):
        raise AdpError("a log is named twice, and its pushes would count twice")
    # A pattern such as logs/*.mcap also finds the bridge's files.
    runs = [entry for entry in given if not entry[0].truth_only] or given
    base = load_conditions(args.conditions, args.set)
    first = runs[0][0].path.resolve()
    name = first.stem if first.is_file() else first.name
    more = f"-and-{len(runs) - 1}-more" if len(runs) > 1 else ""
    page = args.output or first.with_name(f"{name}{more}.report.html")
    check_outputs(page, args.force, [*args.logs, *gauges, args.conditions])

    analyses = [
        analyse(log.path, base=base, gauge_file=gauge, gauge_offset=offset, progress=True)
        for log, gauge, offset in runs
    ]
    summary = write_report(analyses, page)
    for analysis in analyses:
        for problem in analysis.problems:
            print(printable(f"adp: {analysis.path}: {problem}"), file=sys.stderr)
    if args.json:
        print(json.dumps(summary))
    else:
        _print(summary)
    return 0


def _gauges(args: argparse.Namespace) -> tuple[list, list]:
    nothing = [None] * len(args.logs)
    if args.gauge_offset and not (args.gauge and all(map(math.isfinite, args.gauge_offset))):
        raise AdpError("--gauge-offset is a number of seconds, and needs --gauge")
    for option, values in (("--gauge", args.gauge), ("--gauge-offset", args.gauge_offset)):
        if values and len(values) != len(args.logs):
            raise AdpError(f"give {option} once for each of the {len(args.logs)} logs")
    return args.gauge or nothing, args.gauge_offset or nothing


def _print(summary: dict[str, Any]) -> None:
    from adp_experiments.logs.table import printable
    from adp_experiments.tables import print_table

    headings = {
        "push": "#",
        "label": "label",
        "estimated_time_s": "time (s)",
        "estimated_direction_deg": "direction (deg)",
        "estimated_impulse_Ns": "impulse (N s)",
        "measured_impulse_Ns": "gauge (N s)",
        "outcome": "outcome",
        "estimated_steps": "steps",
        "estimated_recovery_time_s": "recovery (s)",
        "simulated_outcome": "simulated",
    }
    if rows := summary["pushes"]:
        keys = [key for key in headings if any(row[key] not in (None, "") for row in rows)]
        print_table(
            "Pushes, estimated from the robot's own sensors",
            [headings[key] for key in keys],
            [
                ["" if row[key] is None else printable(str(row[key])) for key in keys]
                for row in rows
            ],
        )
    else:
        print("No push was found.")
    if success := summary["success"]:
        print(f"{success['successes']} of {success['trials']} decided trials succeeded")
    for path in summary["files"].values():
        print(f"wrote {path}")
