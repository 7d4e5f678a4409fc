"""Options and printing that the commands which simulate have in common."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from adp_core.errors import AdpError

if TYPE_CHECKING:
    from adp_core.settings import Settings
    from adp_experiments.checks import Check

S = TypeVar("S", bound="Settings")


def add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change the conditions, such as variant=11 hand_mass=0.7 delay=0.03",
    )


def add_sampling_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trials", type=int, metavar="N", help="a direction (default: 32)")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--workers", type=int, metavar="N", help="processes (default: all cores)")
    parser.add_argument("--output", type=Path, metavar="FILE", help="also write the JSON here")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def settings_from(kind: type[S], **options: Any) -> S:
    """Settings from the options that were given. An error names the option."""
    import pydantic

    try:
        return kind(**{name: value for name, value in options.items() if value is not None})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"][:1])
        raise AdpError(option + problem["msg"].removeprefix("Value error, ")) from None


def prepare_output(path: Path | None, suffix: str) -> None:
    """Find out before a long run whether its result can be written."""
    if path is None:
        return
    if path.suffix.lower() != suffix:
        raise AdpError(f"{path} must end in {suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    existed = path.exists()
    path.open("ab").close()
    if not existed:
        path.unlink()


def print_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(title, style="bold")
    console.print(table)


def print_checks(title: str, checks: Sequence["Check"]) -> None:
    rows = [(c.name, c.measured, c.required, "pass" if c.passed else "FAIL") for c in checks]
    print_table(title, ("check", "measured", "required", ""), rows)
    failed = sum(not check.passed for check in checks)
    print(f"FAILED: {failed} of {len(checks)} checks" if failed else "PASSED")
