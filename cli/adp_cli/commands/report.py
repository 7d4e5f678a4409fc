"""Find and measure the pushes in logs, compare their policies, and write one HTML page about it.

The table also comes as CSV and JSON, and the fitted robot as conditions for adp bench and
adp train. A rosbag2 recording of the vendor's LowState serves as a log.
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

_ONLY_ON_PAGE = ("log", "simulated_recovery_time_s", "simulated_velocity_gap_mps")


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
    add(
        "--mass",
        type=float,
        action="append",
        metavar="KG",
        help="the robot's, as weighed: once, or once for each log",
    )
    add(
        "--name",
        action="append",
        default=[],
        metavar="NAME=LOG",
        help="what to call the policy of that log",
    )
    add(
        "--by",
        action="append",
        default=[],
        choices=("policy", "label", "direction"),
        help="split each policy's trials into groups by this",
    )
    add("--figures", type=Path, metavar="FOLDER", help="write PDF, SVG and LaTeX for print there")
    group = parser.add_argument_group("force gauge", "With several logs, give one for each log.")
    each = partial(group.add_argument, action="append")
    each("--gauge", type=Path, metavar="CSV", help="a file of times and forces")
    each("--gauge-unit", metavar="UNIT", help="of the forces, if the file names none, such as N")
    each("--gauge-offset", type=float, metavar="S", help="added to its times (default: found)")
    measuring.add_options(parser, "set", "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_experiments.logs.analysis import analyse
    from adp_experiments.logs.corrections import load_corrections
    from adp_experiments.logs.report import check_outputs, write_report
    from adp_experiments.logs.sources import open_sources, policy_names
    from adp_experiments.logs.table import printable
    from adp_sim.conditions import load_conditions

    options = [_per_log(args, name) for name in ("gauge", "gauge_unit", "gauge_offset", "mass")]
    if not all(map(math.isfinite, args.gauge_offset or ())):
        raise AdpError("--gauge-offset must be a number of seconds")
    names, sources = _names(args), open_sources(args.logs)
    base = load_conditions(args.conditions, args.set)
    for source in sources:
        load_corrections(source.log)  # A mistake in one is refused before the long work.
        if source.log.part and args.gauge:
            raise AdpError(
                f"{source.log.path} is several logs joined, which no one gauge file fits"
            )
    first, files = sources[0].log.path.resolve(), len({source.given for source in sources})
    name = first.stem if first.is_file() else first.name
    more = f"-and-{files - 1}-more" if files > 1 else ""
    page = args.output or first.with_name(f"{name}{more}.report.html")
    check_outputs(page, args.figures, args.force, [*args.logs, *options[0], args.conditions])

    analyses = [
        analyse(source.log, base, *(values[source.given] for values in options), progress=True)
        for source in sources
    ]
    policies = policy_names(sources, analyses, [names[source.given] for source in sources])
    logs = list(zip(sources, analyses, policies, strict=True))
    summary = write_report(logs, page, args.by, args.figures)
    for about in summary["logs"]:
        for problem in about["problems"]:
            print(printable(f"adp: {about['name']}: {problem}"), file=sys.stderr)
    if args.json:
        print(json.dumps(summary))
    else:
        _print(summary)
    return 0


def _per_log(args: argparse.Namespace, name: str) -> list:
    values, option = vars(args)[name], f"--{name.replace('_', '-')}"
    if name == "mass" and values and len(values) == 1:
        return values * len(args.logs)
    if name != "mass" and values and not args.gauge:
        raise AdpError(f"{option} needs --gauge")
    if values and len(values) != len(args.logs):
        raise AdpError(f"give {option} once for each of the {len(args.logs)} logs")
    return values or [None] * len(args.logs)


def _names(args: argparse.Namespace) -> list[str | None]:
    """For each log, the name that is given to its policy."""
    paths, names = [path.expanduser().resolve() for path in args.logs], {}
    for given in args.name:
        name, _, log = given.partition("=")
        if not name.strip() or (path := Path(log).expanduser().resolve()) not in paths:
            raise AdpError(f"--name {given}: give NAME=LOG, with one of the report's logs")
        names[path] = name.strip()
    return [names.get(path) for path in paths]


def _print(summary: dict[str, Any]) -> None:
    from adp_experiments.logs.table import fit_in_words, group_table, headings, notes, printable
    from adp_experiments.tables import print_table

    if rows := summary["pushes"]:
        shown = {key: text for key, text in headings(summary).items() if key not in _ONLY_ON_PAGE}
        cells = [["" if row[k] is None else printable(str(row[k])) for k in shown] for row in rows]
        print_table("Pushes, estimated from the robot's sensors", list(shown.values()), cells)
    else:
        print("No push was found.")
    doubts = [row for row in rows if row["warnings"] or row["excluded"] or row["correction"]]
    lines = [f"push {row['push']}: {notes(row)}" for row in doubts]
    if summary["groups"]:
        columns, *groups = group_table(summary)
        print_table("Groups, with 95 % intervals", columns, groups)
    lines += [comparison["text"] for comparison in summary["comparisons"]]
    lines += [f"{log['name']}: {words}" for log in summary["logs"] if (words := fit_in_words(log))]
    if success := summary["success"]:
        lines += [f"{success['successes']} of {success['trials']} decided trials succeeded"]
    for line in lines + [f"wrote {path}" for path in summary["files"].values()]:
        print(printable(line))
