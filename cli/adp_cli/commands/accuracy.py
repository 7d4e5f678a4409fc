"""Measure how well adp report finds pushes, against the ground truth of simulated sessions.

The exit status is 0 if every check passes and 1 if one fails.
"""

import argparse

from adp_cli import measuring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pushes", type=int, metavar="N", help="pushes to simulate (default: 100)")
    add("--minutes", type=int, metavar="N", help="minutes to simulate with no push (default: 10)")
    measuring.add_options(parser, "policy", "seed", "workers", "output", "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.logs.accuracy import AccuracySettings, measure_accuracy
    from adp_experiments.results import identify

    settings, policy = measuring.settings_from(AccuracySettings, args), Policy.load(args.policy)
    kind = measuring.results_kind("accuracy", "false_pushes")
    kind.check_output(args.output, args.force, [args.policy])
    accuracy = measure_accuracy(policy, settings, workers=args.workers, progress=True)
    results = {"policy": identify(policy)} | vars(accuracy)
    return measuring.conclude(args, "The estimator against ground truth", accuracy.checks, results)
