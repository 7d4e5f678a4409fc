"""Measure the native engine beside batched MuJoCo, in physics alone and in whole training."""

import argparse
import json
from dataclasses import asdict

from adp_cli.training_options import add_config_arguments, config_from
from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--rounds", type=int, default=8, help="timed rounds (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    config = config_from(args)
    if args.rounds < 1:
        raise AdpError("--rounds must be at least 1")
    import mujoco
    import torch

    from adp_training.speed import measure, peak_memory

    speeds = measure(config, args.rounds)
    ours, theirs = speeds["native"], speeds["mujoco"]
    result = {
        "physics_ratio": ours.physics / theirs.physics,
        "training_ratio": ours.training / theirs.training,
        **{engine: asdict(speed) for engine, speed in speeds.items()},
        "peak_memory_gb": peak_memory(),
        "environments": config.environments,
        "threads": torch.get_num_threads(),
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "mujoco_version": mujoco.__version__,
    }
    if args.json:
        print(json.dumps(result, indent=1))
        return 0
    print(f"{'steps a second':<16}{'native':>12}{'MuJoCo':>12}{'ratio':>8}")
    for name in "physics", "training":
        rates = "".join(f"{getattr(speed, name):>12,.0f}" for speed in (ours, theirs))
        print(f"{name:<16}{rates}{result[f'{name}_ratio']:>8.1f}")
    print(
        f"{config.environments} environments, {result['threads']} threads, {peak_memory():.2f} GB"
    )
    return 0
