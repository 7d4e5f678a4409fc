"""One line of a verdict."""

from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    measured: str
    required: str
    value: float | None = None
    """The measured number, if there is one."""


def _bound(
    side: str, name: str, value: float | None, limit: float, unit: str, note: str = ""
) -> CheckResult:
    """A `value` of None, for what could not be measured, fails."""
    required = f"at {side} {limit:g} {unit}"
    if value is None:
        return CheckResult(name, False, note or "not measured", required)
    measured = f"{round(value, 3):.3g} {unit}" + (f" ({note})" if note else "")
    return CheckResult(
        name, bool(value <= limit if side == "most" else value >= limit), measured, required, value
    )


at_most = partial(_bound, "most")
at_least = partial(_bound, "least")
