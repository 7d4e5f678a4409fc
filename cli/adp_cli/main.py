"""Parses the command line and turns refusals into messages."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from adp_cli import commands
from adp_core.errors import exit_status


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="adp", description="Train, validate and run push-resistant walking on a Unitree G1."
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        text = module.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name.rstrip("_"), help=text.partition("\n")[0], description=text
        )
        module.add_arguments(subparser)
        subparser.set_defaults(handler=module.run, parser=subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = build_parser()
    args, unparsed = parser.parse_known_args(words)
    if unparsed:
        # Only a subcommand's own parser can take `key=value` on both sides of an option.
        args = args.parser.parse_intermixed_args(words[1:])
    try:
        return exit_status(lambda: args.handler(args), "adp:")
    except KeyboardInterrupt:
        return 130
