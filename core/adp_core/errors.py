"""Errors that a user can mend."""

_EXTRAS = {
    "robot": ("unitree_sdk2py", "cyclonedds"),
    "ros": ("rclpy",),
    "train": ("torch", "casadi", "onnxscript", "tensorboard"),
}


class AdpError(Exception):
    """A refusal. Commands print its message, which names the cause, without a traceback."""


def missing_extra(error: ModuleNotFoundError) -> str:
    """Say how to install the module that `error` is about. Raises `error` if no extra has it."""
    module = (error.name or "").partition(".")[0]
    for extra, modules in _EXTRAS.items():
        if module in modules:
            return f"{module} is not installed. In the ADP checkout, run: pip install '.[{extra}]'"
    raise error
