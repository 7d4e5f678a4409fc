"""Wrap another project's G1 walking policy as a policy file.

Reads ONNX files from unitree_rl_lab, unitree_rl_mjlab and holosoma, and those with mjlab's
metadata. A policy that observes something the robot cannot sense is refused.
"""

import argparse
from pathlib import Path

from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="the other project's ONNX file")
    add("output", type=Path, help="the policy file to write")
    add(
        "--deploy",
        type=Path,
        metavar="FILE",
        help="read Unitree's deploy.yaml from here (default: beside the source, or in ../params)",
    )
    add(
        "--phase-threshold",
        type=float,
        metavar="SIZE",
        help="show the network no gait phase under a command of this size "
        "(default: 0.1 for a file with mjlab's metadata, or else 0)",
    )
    add(
        "--variants",
        type=int,
        nargs="+",
        metavar="N",
        help="let it drive robots with these values of mode_machine "
        "(default: 5, or 4 for a network with 23 joints)",
    )
    add(
        "--command-ranges",
        type=float,
        nargs=6,
        metavar=("BACK", "FORWARD", "RIGHT", "LEFT", "YAW_MIN", "YAW_MAX"),
        help="lowest and highest commands that it was trained for, in m/s and rad/s, such as "
        "-1 1 -0.5 0.5 -1 1 (default: those that it states, or else cautious ones)",
    )
    add("--force", action="store_true", help="replace the output if it exists")


def run(args: argparse.Namespace) -> int:
    from adp_cli.commands.policy import print_summary
    from adp_export.from_onnx import import_policy

    if args.output.exists() and not args.force:
        raise AdpError(f"{args.output} exists. Give --force to replace it")
    limits = args.command_ranges
    policy = import_policy(
        args.source,
        args.output,
        variants=args.variants,
        command_ranges=limits and [limits[0:2], limits[2:4], limits[4:6]],
        deploy=args.deploy,
        phase_threshold=args.phase_threshold,
    )
    print_summary(policy)
    return 0
