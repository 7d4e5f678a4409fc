"""Wrap another project's G1 walking policy as a policy file.

Reads ONNX files from holosoma, and those with mjlab's metadata. A policy that observes something
the robot cannot sense is refused.
"""

import argparse
from pathlib import Path

from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="the other project's ONNX file")
    add("output", type=Path, help="the policy file to write")
    add("--variants", type=int, nargs="+", metavar="N", help="mode_machine values (default: 5)")
    add(
        "--command-ranges",
        type=float,
        nargs=6,
        metavar=("BACK", "FORWARD", "RIGHT", "LEFT", "YAW_MIN", "YAW_MAX"),
        help="lowest and highest commands that it was trained for, in m/s and rad/s, such as "
        "-1 1 -0.5 0.5 -1 1 (default: those in its metadata, or else cautious ones)",
    )
    add("--force", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> int:
    from adp_cli.commands.policy import print_summary
    from adp_core.g1 import STANDARD
    from adp_export.from_onnx import import_policy

    if args.output.exists() and not args.force:
        raise AdpError(f"{args.output} exists. Give --force to replace it")
    variants, limits = args.variants or [STANDARD.variant], args.command_ranges
    ranges = limits and [limits[0:2], limits[2:4], limits[4:6]]
    print_summary(import_policy(args.source, args.output, variants=variants, command_ranges=ranges))
    return 0
