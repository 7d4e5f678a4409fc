"""Write a training run's policy as one self-contained ONNX file."""

import argparse
from pathlib import Path

from adp_cli import measuring
from adp_cli.training_options import DEFAULT_RUN


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "run",
        nargs="?",
        type=Path,
        default=DEFAULT_RUN,
        help="a folder or checkpoint (%(default)s)",
    )
    add(
        "-o", "--output", type=Path, metavar="FILE", help="default: policy.onnx in the run's folder"
    )
    measuring.add_options(parser, "force")


def run(args: argparse.Namespace) -> int:
    from adp_training.processes import collect_garbage_rarely

    collect_garbage_rarely()
    from adp_export.writer import TRAINED_POLICY
    from adp_training.checkpoint import FILE_NAME, Checkpoint
    from adp_training.publish import export_checkpoint

    checkpoint = Checkpoint.load(args.run)
    path = args.output or (args.run if args.run.is_dir() else args.run.parent) / "policy.onnx"
    TRAINED_POLICY.check_output(path, args.force, [args.run, args.run / FILE_NAME])
    export_checkpoint(checkpoint, path)
    print(
        f"Wrote the policy of step {checkpoint.state['steps']:,}. Next: adp bench --policy {path}"
    )
    return 0
