"""Errors that a user can mend."""

import shlex
import sys
from collections.abc import Callable

_EXTRAS = {
    "robot": ("unitree_sdk2py", "cyclonedds"),
    "ros": ("rclpy",),
    "train": ("torch", "casadi", "submitit", "tensorboard"),
}
_FIRST = {
    "robot": "After Python 3.10, first set CYCLONEDDS_HOME as in docs/install.md. ",
    "ros": "If you have ROS 2, source it and install nothing. ",
}


class AdpError(Exception):
    """A refusal. Commands print its message, which names the cause, without a traceback."""


def exit_status(work: Callable[[], int], prefix: str) -> int:
    """That of `work`, or 2 after printing a refusal behind `prefix`."""
    try:
        return work()
    except (AdpError, OSError) as error:
        print(prefix, error, file=sys.stderr)
    except ModuleNotFoundError as error:
        print(prefix, _missing_extra(error), file=sys.stderr)
    return 2


def _missing_extra(error: ModuleNotFoundError) -> str:
    """Say how to install the module that `error` is about. Raises `error` if no extra has it."""
    module = (error.name or "").partition(".")[0]
    for extra, modules in _EXTRAS.items():
        if module in modules:
            # With its own Python, pip finds ADP installed and fetches only the extra.
            line = shlex.join([sys.executable, "-m", "pip", "install", f"adp[{extra}]"])
            return f"{module} is not installed. {_FIRST.get(extra, '')}Run: {line}"
    raise error
