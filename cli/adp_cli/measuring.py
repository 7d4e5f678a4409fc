"""Options that the commands which simulate have in common."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from adp_core.errors import AdpError

if TYPE_CHECKING:
    from adp_core.settings import Settings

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
