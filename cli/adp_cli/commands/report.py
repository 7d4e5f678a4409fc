"""Find and measure the pushes in logs, and write one HTML page about them.

The table also comes as CSV and JSON, and the estimated delay and joint strengths as conditions for
adp bench and adp train. A rosbag2 recording of the vendor's LowState serves as a log.
"""

import argparse
import json
import math
import sys
from functools import partial
from pathlib import Path
from typing import Any

from adp_cli import measuring
from adp_core.errors import AdpError

_ONLY_ON_PAGE = ("log", "cause", "simulated_recovery_time_s", "simulated_velocity_gap_mps")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", type=Path, nargs="+", metavar="LOG", help=".mcap, .db3 or a rosbag2 folder")
    add("-o", "--output", type=Path, metavar="FILE", help="default: LOG.report.html beside the log")
    add(
        "--conditions",
        default="realistic",
        metavar="NAME",
        help="for what the log does not tell: realistic (default), nominal or a YAML file",
    )
    group = parser.add_argument_group("force gauge", "With several logs, give one for each log.")
    each = partial(group.add_argument, action="append")
    each("--gauge", type=Path, metavar="CSV", help="a file of times and forces")
    each("--gauge-unit", metavar="UNIT", help="of the forces, if the file names none, such as N")
    each("--gauge-offset", type=float, metavar="S", help="added to its times (default: found)")
    measuring.add_options(parser, "set", "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_experiments.logs.analysis import analyse
    from adp_experiments.logs.report import check_outputs, write_report
    from adp_experiments.logs.table import printable
    from adp_recording.log import Log
    from adp_sim.conditions import load_conditions

    gauges, units, offsets = (_per_log(args, f"gauge{end}") for end in ("", "_unit", "_offset"))
    if not all(map(math.isfinite, args.gauge_offset or ())):
        raise AdpError("--gauge-offset must be a number of seconds")
    given = list(zip(map(Log, args.logs), gauges, units, offsets, strict=True))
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

    analyses = [analyse(log.path, base, *gauge, progress=True) for log, *gauge in runs]
    summary = write_report(analyses, page)
    for analysis in analyses:
        for problem in analysis.problems:
            print(printable(f"adp: {analysis.path}: {problem}"), file=sys.stderr)
    if args.json:
        print(json.dumps(summary))
    else:
        _print(summary)
    return 0


def _per_log(args: argparse.Namespace, name: str) -> list:
    values, option = vars(args)[name], f"--{name.replace('_', '-')}"
    if values and not args.gauge:
        raise AdpError(f"{option} needs --gauge")
    if values and len(values) != len(args.logs):
        raise AdpError(f"give {option} once for each of the {len(args.logs)} logs")
    return values or [None] * len(args.logs)


def _print(summary: dict[str, Any]) -> None:
    from adp_experiments.logs.table import headings, printable
    from adp_experiments.tables import print_table

    if rows := summary["pushes"]:
        shown = {key: text for key, text in headings(summary).items() if key not in _ONLY_ON_PAGE}
        cells = [["" if row[k] is None else printable(str(row[k])) for k in shown] for row in rows]
        print_table("Pushes, estimated from the robot's sensors", list(shown.values()), cells)
    else:
        print("No push was found.")
    if success := summary["success"]:
        print(f"{success['successes']} of {success['trials']} decided trials succeeded")
    for path in summary["files"].values():
        print(f"wrote {path}")
