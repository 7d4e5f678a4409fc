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
    parser.add_argument("--print-config", action="store_true", help="print every setting and stop")


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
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
