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
    from adp_recording.log import Log

_BESIDE = Path()
_TARGETS = FileKind("a table from adp replay", rb"\Astep,time,recorded_", (".csv",))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", type=Path, metavar="LOG", help="a log of the node or of sim2sim")
    add("--policy", type=Path, metavar="FILE", help="show what this policy would have commanded")
    add("--targets", type=Path, metavar="FILE", help="with --policy: write both targets as CSV")
    add("--tolerance", type=float, metavar="RAD", help="largest difference (default: 1e-5)")
    add("--part", type=int, metavar="N", help="which log, of several that were joined in one file")
    add = parser.add_argument_group("video").add_argument
    add(
        "--video",
        type=Path,
        nargs="?",
        const=_BESIDE,
        metavar="FILE",
        help="render the recorded motion to an .mp4 or .gif (default: beside the log)",
    )
    add("--push", type=int, metavar="N", help="film only this push, numbered as in the report")
    add("--start", type=float, metavar="S", help="begin the video at this time")
    add("--end", type=float, metavar="S", help="end the video at this time")
    add("--slow", type=float, metavar="N", help="play it this many times slower")
    add("--mass", type=float, metavar="KG", help="the robot's, as given to adp report")
    measuring.add_options(parser, "set", "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.logs import replay

    tolerance = replay.TOLERANCE if args.tolerance is None else args.tolerance
    if not 0 <= tolerance < math.inf:
        raise AdpError("--tolerance must be a number from 0 up")
    if args.targets and not args.policy:
        raise AdpError("--targets needs --policy")
    _TARGETS.check_output(args.targets, args.force, [args.log, args.policy])
    shot = {
        name: v for name in ("start", "end", "push", "slow") if (v := vars(args)[name]) is not None
    }
    if not args.video and (shot or args.mass is not None or args.set):
        raise AdpError("--push, --start, --end, --slow, --mass and --set need --video")
    if "push" in shot and {"start", "end"} & shot.keys():
        raise AdpError("give either --push, or --start and --end")
    log, other = _open(args.log, args.part), Policy.load(args.policy) if args.policy else None
    if args.video:
        _film(args, log, shot)
        if not (log.ours or other or args.json):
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


def _open(path: Path, part: int | None) -> "Log":
    from adp_recording.log import Log

    parts = Log(path).split()
    if part is None and len(parts) > 1:
        raise AdpError(f"{path} is {len(parts)} logs joined. Choose one with --part")
    if not 1 <= (number := 1 if part is None else part) <= len(parts):
        raise AdpError(f"--part must be from 1 to {len(parts)}")
    return parts[number - 1]


def _film(args: argparse.Namespace, log: "Log", shot: dict) -> None:
    from adp_experiments.logs.film import Shot, film
    from adp_sim.conditions import load_conditions
    from adp_sim.video import VIDEO

    video, path = args.video, log.path.resolve()
    if video is _BESIDE:
        part, push = f".part{log.part}" * bool(log.part), f".push{args.push}" * bool(args.push)
        video = path.with_name(f"{path.stem}{part}{push}.mp4")
    VIDEO.check_output(video, args.force, [args.log, args.policy])
    hands = load_conditions("nominal", args.set).hands
    film(log, video, Shot(**shot), hands, args.mass, progress=True)
    print(f"wrote {video}", file=sys.stderr)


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
