"""Check a policy against every requirement for shipping it.

Measures shoves and pushes under varied conditions, calm, velocity tracking, standing, gait, power
and what the guards cost. The exit status is 1 if a check fails.
"""

import argparse

from adp_cli import measuring


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--parts",
        nargs="+",
        metavar="PART",
        help="run only some of shoves, calm, hazards, j80, recovery, commands, power, variations, "
        "tracking, standing, stepping, gait and guards",
    )
    parser.add_argument("--variant", type=int, metavar="N", help="the mode_machine to measure on")
    measuring.add_options(parser, "policy", "trials", "seed", "workers", "output", "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.qualify import QualifySettings, qualify
    from adp_experiments.results import identify

    settings = measuring.settings_from(QualifySettings, args)
    policy = Policy.load(args.policy, settings.variant)
    measuring.results_kind("qualify", "parts").check_output(args.output, args.force, [args.policy])
    parts = qualify(policy, settings, workers=args.workers, progress=True)
    checks = [check for part in parts.values() for check in part]
    title = f"Requirements: {args.policy or 'shipped policy'}"
    results = {"policy": identify(policy), "settings": settings, "parts": parts}
    return measuring.conclude(args, title, checks, results)
