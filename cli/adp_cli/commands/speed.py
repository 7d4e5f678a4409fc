"""Measure the native engine beside batched MuJoCo, in physics alone and in whole training."""

import argparse
import functools
import json
from typing import TYPE_CHECKING, Any

from adp_cli.training_options import add_config_arguments, config_from
from adp_core.errors import AdpError

if TYPE_CHECKING:
    from adp_training.config import TrainConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--rounds", type=int, default=8, help="timed rounds (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    if args.rounds < 1:
        raise AdpError("--rounds must be at least 1")
    from adp_training.run import is_first_worker, on_workers

    result = on_workers(config, functools.partial(_measure, config, args.rounds))
    if not is_first_worker():
        return 0
    if args.json:
        print(json.dumps(result, indent=1))
        return 0
    print(f"{'steps a second':<16}{'native':>12}{'MuJoCo':>12}{'ratio':>8}")
    for name in "physics", "training":
        rates = "".join(f"{result[engine][name]:>12,.0f}" for engine in ("native", "mujoco"))
        print(f"{name:<16}{rates}{result[f'{name}_ratio']:>8.1f}")
    memory = f"{result['peak_memory_gb']:.2f} GB"
    print(f"{config.environments} environments, {result['threads']} workers, {memory}")
    return 0


def _measure(config: "TrainConfig", rounds: int) -> dict[str, Any]:
    from adp_training.speed import measure  # Needs torch, which only the workers must load.

    return measure(config, rounds)
