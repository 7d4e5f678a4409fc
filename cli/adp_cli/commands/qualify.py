"""Check a policy against every requirement for shipping it.

Measures pushes under varied conditions, velocity tracking, standing, gait, power and what the
guards cost. The exit status is 0 if every check passes and 1 if one fails.
"""

import argparse
from pathlib import Path

from adp_cli import measuring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", type=Path, metavar="FILE", help="default: the shipped policy")
    parser.add_argument(
        "--parts",
        nargs="+",
        metavar="PART",
        help="some of j80, recovery, commands, power, variations, tracking, standing, stepping, "
        "gait, guards (default: all)",
    )
    measuring.add_sampling_options(parser)


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.qualify import QualifySettings, qualify
    from adp_experiments.results import identify, to_json
    from adp_experiments.tables import print_checks

    settings = measuring.settings_from(
        QualifySettings, parts=args.parts, trials=args.trials, seed=args.seed
    )
    policy = Policy.load(args.policy)
    measuring.prepare_output(args.output, ".json")
    parts = qualify(policy, settings, workers=args.workers, progress=True)
    checks = [check for part in parts.values() for check in part]
    passed = all(check.passed for check in checks)
    text = to_json(
        {"policy": identify(policy), "settings": settings, "passed": passed, "parts": parts}
    )
    if args.json:
        print(text)
    else:
        print_checks(f"Requirements: {args.policy or 'shipped policy'}", checks)
    if args.output:
        args.output.write_text(text + "\n")
    return 0 if passed else 1
