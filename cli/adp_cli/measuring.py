"""Options and output that several commands have in common."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from adp_core.errors import AdpError
from adp_core.files import FileKind, write_files

if TYPE_CHECKING:
    from adp_core.settings import Settings
    from adp_experiments.checks import CheckResult

S = TypeVar("S", bound="Settings")

_OPTIONS: dict[str, dict[str, Any]] = {
    "policy": {"type": Path, "metavar": "FILE", "help": "default: shipped for the variant"},
    "set": {
        "nargs": "+",
        "action": "extend",
        "default": [],
        "metavar": "KEY=VALUE",
        "help": "change the conditions, such as variant=11 hand_mass=0.7 delay=0.03",
    },
    "trials": {"type": int, "metavar": "N", "help": "for each direction and size (default: 32)"},
    "seed": {"type": int, "metavar": "N", "help": "the random seed (default: 0)"},
    "workers": {"type": int, "metavar": "N", "help": "processes to run (default: all cores)"},
    "output": {"type": Path, "metavar": "FILE", "help": "also write the JSON to this file"},
    "force": {"action": "store_true", "help": "replace a file that this command did not write"},
    "json": {"action": "store_true", "help": "print JSON instead of text"},
}


def add_options(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in names:
        parser.add_argument(f"--{name}", **_OPTIONS[name])


def settings_from(kind: type[S], args: argparse.Namespace) -> S:
    """Settings from the options that are named like their fields. An error names the option."""
    import pydantic

    given = {name: value for name in kind.model_fields if (value := vars(args)[name]) is not None}
    try:
        return kind(**given)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        option = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"][:1])
        raise AdpError(option + problem["msg"].removeprefix("Value error, ")) from None


def results_kind(command: str, key: str) -> FileKind:
    """The JSON that `command` writes, which has a `key` that other commands' results lack."""
    signature = rf'\A\s*{{\s*"format_version".*"mujoco_version".*"{key}":'
    return FileKind(f"a result of adp {command}", signature.encode(), (".json",))


def emit_json(args: argparse.Namespace, results: Mapping[str, Any]) -> None:
    """Print `results` if `--json` is given, and write them to the `--output` if there is one."""
    from adp_experiments.results import to_json

    text = to_json(results)
    if args.json:
        print(text)
    if output := vars(args).get("output"):
        write_files({output: text + "\n"})


def conclude(
    args: argparse.Namespace,
    title: str,
    checks: Sequence["CheckResult"],
    results: Mapping[str, Any],
) -> int:
    """Print a verdict as a table or as JSON. Returns the exit status."""
    from adp_experiments.tables import print_checks

    passed = all(check.passed for check in checks)
    if not args.json:
        print_checks(title, checks)
    emit_json(args, {**results, "passed": passed})
    return 0 if passed else 1
