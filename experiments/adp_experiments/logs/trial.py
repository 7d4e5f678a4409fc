"""One push in a log, and what came of it."""

from dataclasses import dataclass, replace
from typing import Literal

from adp_experiments.logs.pushes import FoundPush

Outcome = Literal["recovered", "survived", "fell", "assisted", "undecided"]
SUCCESSES = ("recovered", "survived")


@dataclass(frozen=True)
class LoggedTrial:
    push: FoundPush
    outcome: Outcome
    cause: str = ""
    """Why the outcome is not a recovery."""
    recovery_time: float | None = None
    """Seconds."""
    steps: int | None = None
    """Touchdowns until the recovery."""
    label: str = ""
    warnings: tuple[str, ...] = ()
    """Why a figure of this trial is in doubt."""
    excluded: str = ""
    """Why it counts in no statistic, if it does not."""
    correction: str = ""
    """What a corrections file has changed, and why."""

    @property
    def success(self) -> bool | None:
        """None if it counts as neither."""
        return None if self.excluded or self.outcome == "undecided" else self.outcome in SUCCESSES

    def judged(self, outcome: Outcome, cause: str) -> "LoggedTrial":
        """With a person's verdict in place of the estimated one."""
        if outcome == self.outcome:
            return self
        return replace(self, outcome=outcome, cause=cause, recovery_time=None, steps=None)
