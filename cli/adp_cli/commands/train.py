"""Train a walking policy, or resume the run that is in the folder."""

import argparse
from pathlib import Path

from adp_cli.training_options import DEFAULT_RUN, add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--run", type=Path, default=DEFAULT_RUN, metavar="FOLDER", help="default: %(default)s"
    )
    parser.add_argument(
        "--conditions", metavar="FILE", help="widen the randomisation to include these conditions"
    )
    parser.add_argument(
        "--init",
        metavar="POLICY",
        help="go on from this policy file and its recipe; `shipped` is the shipped policy",
    )
    parser.add_argument("--print-config", action="store_true", help="print every setting and stop")


def run(args: argparse.Namespace) -> int:
    from adp_training.processes import collect_garbage_rarely

    collect_garbage_rarely()
    base = None
    if args.init:
        from adp_training.fine_tuning import recipe_from

        base = recipe_from(_shipped(args) if args.init == "shipped" else args.init)
    config = config_from(args, base)
    if args.conditions:
        from adp_sim.conditions import load_conditions
        from adp_training.coverage import covering

        config = covering(config, load_conditions(args.conditions))
    if args.print_config:
        print(config.as_yaml(), end="")
        return 0
    from adp_training.run import is_first_worker, train

    figures = train(config, args.run)
    if not is_first_worker():
        return 0
    if figures:
        print(
            f"Trained at {figures['steps_per_second']:,.0f} steps a second, up to pushes of "
            f"{figures['push/level']:.1f} m/s. Blow-ups: {figures['episode/blow_ups']:.0f}."
        )
    else:
        print(f"{args.run} is finished. Raise steps= to go on, or name another --run folder.")
    print(f"Next: adp export {args.run}")
    return 0


def _shipped(args: argparse.Namespace) -> str:
    """The path of the shipped policy for the conditions' variant, or else the recipe's first."""
    from adp_core.policy import Policy
    from adp_sim.conditions import load_conditions

    variant = config_from(args, {"init": {"policy": args.init}}).robots.variants[0]
    if args.conditions:
        variant = load_conditions(args.conditions).variant
    return str(Policy.load(variant=variant).path)
