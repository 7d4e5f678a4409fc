"""The arguments that every command with a training config shares."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adp_training.config import TrainConfig

DEFAULT_RUN = Path("runs/default")


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", help="a YAML file, or a recipe's name: quick, shipped or paper"
    )
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="such as seed=1 or ppo.epochs=3"
    )


def config_from(args: argparse.Namespace, base: dict[str, Any] | None = None) -> "TrainConfig":
    from adp_core.settings import load_settings
    from adp_training.config import TrainConfig, recipe_file

    path = None if args.config is None else recipe_file(args.config)
    return load_settings(TrainConfig, path, args.overrides, base=base)
