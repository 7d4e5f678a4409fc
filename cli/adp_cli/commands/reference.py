"""Solve reference strides over the command range, and store their dynamics features."""

import argparse
from pathlib import Path

from adp_cli import measuring
from adp_cli.training_options import add_config_arguments, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs/references.npz"),
        metavar="FILE",
        help="default: %(default)s",
    )
    measuring.add_options(parser, "force")


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    from adp_training.references.cache import references_for
    from adp_training.references.store import REFERENCE_SET

    REFERENCE_SET.check_output(args.output, args.force, [args.config])
    references = references_for(config.commands, config.robots.build, config.threads)
    references.save(args.output)
    print(
        f"Wrote {len(references.lengths)} strides. Next: adp train prior.references={args.output}"
    )
    return 0
