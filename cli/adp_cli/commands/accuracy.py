"""Measure how well adp report finds pushes, against the ground truth of simulated sessions.

The exit status is 0 if every check passes and 1 if one fails.
"""

import argparse
from pathlib import Path

from adp_cli import measuring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--policy", type=Path, metavar="FILE", help="default: the shipped policy")
    add("--pushes", type=int, metavar="N", help="default: 100")
    add("--minutes", type=int, metavar="N", help="without a push (default: 10)")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--output", type=Path, metavar="FILE", help="also write the JSON here")
    add("--json", action="store_true", help="print JSON instead of the table")


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.logs.accuracy import AccuracySettings, measure_accuracy
    from adp_experiments.results import identify, to_json
    from adp_experiments.tables import print_checks

    settings = measuring.settings_from(
        AccuracySettings, pushes=args.pushes, minutes=args.minutes, seed=args.seed
    )
    measuring.prepare_output(args.output, ".json")
    policy = Policy.load(args.policy)
    accuracy = measure_accuracy(policy, settings, progress=True)
    passed = all(check.passed for check in accuracy.checks)
    text = to_json({"policy": identify(policy), "passed": passed} | vars(accuracy))
    if args.output:
        args.output.write_text(text + "\n")
    if args.json:
        print(text)
    else:
        print_checks("The push estimator against ground truth", accuracy.checks)
    return 0 if passed else 1
