"""One line of a verdict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    measured: str
    required: str
    value: float | None = None
    """The measured number, if there is one."""


def at_most(name: str, value: float | None, limit: float, unit: str, note: str = "") -> CheckResult:
    """`value` None, for what could not be measured, fails."""
    passed = value is not None and bool(value <= limit)
    return CheckResult(
        name, passed, _measured(value, unit, note), f"at most {limit:g} {unit}", value
    )


def at_least(
    name: str, value: float | None, limit: float, unit: str, note: str = ""
) -> CheckResult:
    passed = value is not None and bool(value >= limit)
    return CheckResult(
        name, passed, _measured(value, unit, note), f"at least {limit:g} {unit}", value
    )


def _measured(value: float | None, unit: str, note: str) -> str:
    if value is None:
        return note or "not measured"
    return f"{round(value, 3):.3g} {unit}" + (f" ({note})" if note else "")
