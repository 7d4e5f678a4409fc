"""Build the paper's tables and plots from a study's results file."""

import argparse
from pathlib import Path

from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, help="from adp study")
    parser.add_argument(
        "--page",
        type=Path,
        metavar="FILE",
        help="put the tables into this Markdown file, keeping its other text, and the plots beside "
        "it (default: only print the tables)",
    )


def run(args: argparse.Namespace) -> int:
    from adp_cli.measuring import prepare_output
    from adp_core.files import replacing
    from adp_training.study.ledger import Ledger
    from adp_training.study.tables import fill_page, tables

    if not (runs := Ledger(args.results).runs):
        raise AdpError(f"there are no runs in {args.results}. `adp study` makes them")
    if args.page is None:
        print(*tables(runs).values(), sep="\n\n")
        return 0
    from adp_training.study.plots import write_plots

    prepare_output(args.page, ".md")
    text = fill_page(args.page.read_text("utf-8") if args.page.exists() else "", runs)
    write_plots(runs, args.page.with_suffix(""))
    with replacing(args.page) as file:
        file.write(text.encode())
    print(f"Wrote {args.page}, and three plots beside it.")
    return 0
