"""Replay a log through the controller, and compare its commands with the recorded ones.

The exit status is 0 if they agree, and 1 if a step differs or is missing. With --policy it is 0.
"""

import argparse
import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from adp_cli import measuring
from adp_core.errors import AdpError
from adp_core.files import FileKind

if TYPE_CHECKING:
    from adp_experiments.logs.replay import Comparison, Replay

_TARGETS = FileKind("a table from adp replay", rb"\Astep,time,recorded_", (".csv",))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="a log of the node or of sim2sim")
    add("--policy", type=Path, metavar="FILE", help="show what this policy would have commanded")
    add("--targets", type=Path, metavar="FILE", help="with --policy: write both targets as CSV")
    add("--tolerance", type=float, metavar="RAD", help="largest difference (default: 1e-5)")
    add("--video", type=Path, metavar="FILE", help="render the recorded motion to an .mp4 or .gif")
    add("--start", type=float, default=0.0, metavar="S", help="begin the video at this time")
    add("--end", type=float, default=math.inf, metavar="S", help="end the video at this time")
    measuring.add_options(parser, "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.logs import replay
    from adp_recording.log import Log

    log = args.log
    tolerance = replay.TOLERANCE if args.tolerance is None else args.tolerance
    if not 0 <= tolerance < math.inf:
        raise AdpError("--tolerance must be a number from 0 up")
    if args.targets and not args.policy:
        raise AdpError("--targets needs --policy")
    _TARGETS.check_output(args.targets, args.force, [log, args.policy])
    other = Policy.load(args.policy) if args.policy else None
    if args.video:
        from adp_experiments.logs.film import film
        from adp_sim.video import VIDEO

        VIDEO.check_output(args.video, args.force, [log, args.policy])
        film(log, args.video, args.start, args.end, progress=True)
        print(f"wrote {args.video}", file=sys.stderr)
        if not (Log(log).ours or other or args.json):
            return 0

    result: replay.Replay | replay.Comparison
    if other is None:
        result = replay.replay(log, tolerance, progress=True)
    else:
        result = replay.compare_policy(log, other, tolerance, targets=args.targets, progress=True)
    for problem in result.problems:
        print(f"adp: {problem}", file=sys.stderr)
    if args.json:
        print(json.dumps({"replay_version": replay.VERSION} | dataclasses.asdict(result)))
    else:
        _print(result)
    return int(isinstance(result, replay.Replay) and not result.passed)


def _print(result: "Replay | Comparison") -> None:
    from adp_experiments.logs.replay import Replay
    from adp_experiments.tables import print_table

    print(f"{result.ticks} steps over {result.duration:.1f} s")
    if isinstance(result, Replay):
        print(f"modes: {', '.join(result.modes)}. Trips: {', '.join(result.trips) or 'none'}")
    else:
        print_table(
            f"Root mean square difference over {result.walking_ticks} steps in walk",
            ("joint", "target (rad)", "torque (N m)"),
            [(j.name, f"{j.target:.3f}", f"{j.torque:.1f}") for j in result.joints],
        )
    print(f"largest error of a target: {result.max_target_error:.2g} rad")
    if first := result.first_difference:
        print(f"first difference: step {first.step}, at {first.time:.2f} s: {first.what}")
    if isinstance(result, Replay):
        print("PASSED" if result.passed else "FAILED")
