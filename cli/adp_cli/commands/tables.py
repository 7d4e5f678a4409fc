"""Build the paper's tables and plots from a study's results file."""

import argparse
from pathlib import Path

from adp_cli import measuring
from adp_core.errors import AdpError
from adp_core.files import FileKind, write_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, help="from adp study")
    parser.add_argument(
        "--page",
        type=Path,
        metavar="FILE",
        help="put the tables into this Markdown file, keeping its other text, and the plots beside "
        "it (default: only print the tables)",
    )
    measuring.add_options(parser, "force")


def run(args: argparse.Namespace) -> int:
    from adp_training.study.ledger import Ledger
    from adp_training.study.tables import fill_page, tables

    if not (runs := Ledger(args.results).runs):
        raise AdpError(f"there are no runs in {args.results}. `adp study` makes them")
    if args.page is None:
        print(*tables(runs).values(), sep="\n\n")
        return 0
    from adp_experiments.figures import PLOT
    from adp_training.study.plots import plot_files, write_plots

    # Any page may be named, since its own text is kept.
    FileKind("a page", b"", (".md",)).check_output(args.page, inputs=[args.results])
    for path in plot_files(args.page.with_suffix("")):
        PLOT.check_output(path, args.force, [args.results])
    try:
        text = args.page.read_text("utf-8") if args.page.exists() else ""
    except UnicodeDecodeError:
        raise AdpError(f"{args.page} is not UTF-8 text. Save it as UTF-8") from None
    write_plots(runs, args.page.with_suffix(""))
    write_files({args.page: fill_page(text, runs)})
    print(f"Wrote {args.page}, and three plots beside it.")
    return 0
