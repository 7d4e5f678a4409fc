"""Check a policy file and describe it."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from adp_core.errors import AdpError
from adp_core.slots import SLOT_NAMES

if TYPE_CHECKING:
    from adp_core.policy import Policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, nargs="?", help="describe this policy file (default: the shipped one)"
    )
    parser.add_argument(
        "--variant", type=int, metavar="N", help="choose the shipped one for this G1"
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON, with gains, pose and all provenance"
    )


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_core.policy_format import FORMAT_VERSION

    policy = Policy.load(args.file, args.variant)
    if args.variant not in (None, *policy.variants):
        raise AdpError(f"{policy.path} does not list variant {args.variant}")
    if not args.json:
        print_summary(policy)
        return 0
    description = {
        "path": str(policy.path),
        "sha256": policy.sha256,
        "format_version": FORMAT_VERSION,
        "control_period": policy.control_period,
        "variants": policy.variants,
        "command_ranges": policy.command_ranges.tolist(),
        "memory_size": policy.memory_size,
        "joint_names": SLOT_NAMES,
        "joint_stiffness": policy.stiffness.tolist(),
        "joint_damping": policy.damping.tolist(),
        "default_joint_pos": policy.default_pose.tolist(),
        "provenance": policy.provenance,
    }
    print(json.dumps(description))
    return 0


def print_summary(policy: "Policy") -> None:
    forward, left, yaw = (f"{low:g} to {high:g}" for low, high in policy.command_ranges)
    lines = {
        "file": f"{policy.path} ({len(policy.data) / 1024:.0f} KiB)",
        "sha256": policy.sha256,
        "self-test": "passed",
        "rate": f"{1 / policy.control_period:g} Hz",
        "variants": ", ".join(map(str, policy.variants)),
        "commands": f"forward {forward} m/s, left {left} m/s, yaw {yaw} rad/s",
        "memory": f"{policy.memory_size} numbers",
        # As JSON, so that someone else's text cannot carry control codes to the terminal.
        "provenance": json.dumps(
            {key: value for key, value in policy.provenance.items() if not isinstance(value, dict)}
        ),
    }
    for name, text in lines.items():
        print(f"{name:<11} {text}")
