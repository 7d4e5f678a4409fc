"""A file beside a log, in which a person relabels, excludes or judges trials."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import pydantic
from pydantic import Field

from adp_core.errors import AdpError
from adp_core.settings import Settings, load_settings
from adp_experiments.logs.trial import LoggedTrial, Outcome
from adp_recording.log import Log
from adp_recording.recorder import MAX_LABEL

REACH = 1.0
"""Seconds within which a correction's time must meet the start of a push."""

_Text = Annotated[
    str,
    pydantic.StringConstraints(strip_whitespace=True, max_length=MAX_LABEL),
    Field(coerce_numbers_to_str=True),
]


class Correction(Settings):
    at: float = Field(ge=0)
    """Seconds: the push's time in the report."""
    reason: _Text = Field(min_length=1)
    label: _Text | None = None
    outcome: Outcome | None = None
    exclude: bool = False

    @pydantic.model_validator(mode="after")
    def _check(self) -> "Correction":
        if self.label is None and not (self.outcome or self.exclude):
            raise ValueError("a correction needs a label, an outcome or exclude: true")
        return self


class Corrections(Settings):
    version: Literal[1] = 1
    trials: tuple[Correction, ...] = ()

    @pydantic.field_validator("trials", mode="before")
    @classmethod
    def _none_yet(cls, given: object) -> object:
        return () if given is None else given


def corrections_file(log: Log) -> Path:
    stem = log.path.stem if log.path.is_file() else log.path.resolve().name
    part = f".part{log.part}" if log.part else ""
    folder = log.path.parent if log.path.is_file() else log.path.resolve().parent
    return folder / f"{stem}{part}.corrections.yaml"


def load_corrections(log: Log) -> Corrections:
    """None, if there is no file. One that is almost rightly named is refused, not passed over."""
    path = corrections_file(log)
    if path.exists():
        return load_settings(Corrections, path)
    stem = path.name.removesuffix(".corrections.yaml")
    for near in path.parent.iterdir():
        if near.name.startswith((f"{stem}.correction", f"{log.path.name}.correction")):
            raise AdpError(f"to be used, the corrections in {near} must be named {path.name}")
    return Corrections()


def apply_corrections(
    trials: Sequence[LoggedTrial], corrections: Corrections, path: Path
) -> list[LoggedTrial]:
    corrected = list(trials)
    for fix in corrections.trials:
        distances = [abs(trial.push.time - fix.at) for trial in trials]
        if min(distances, default=REACH) >= REACH:
            times = sorted((trial.push.time for trial in trials), key=lambda t: abs(t - fix.at))
            hint = f"The nearest is at {times[0]:.2f} s" if times else "The log has none"
            raise AdpError(f"{path}: no push begins at {fix.at:g} s. {hint}")
        number = distances.index(min(distances))
        trial, changes = corrected[number], []
        if fix.label is not None:
            changes.append(f"relabelled from '{trial.label}'" if trial.label else "labelled")
            trial = replace(trial, label=fix.label)
        if fix.outcome:
            changes.append(f"marked {fix.outcome}, estimated as {trial.outcome}")
            trial = trial.judged(fix.outcome, "corrected")
        if fix.exclude:
            trial = replace(trial, excluded=fix.reason)
        note = f"{', '.join(changes)}: {fix.reason}" if changes else ""
        corrected[number] = replace(
            trial, correction="; ".join(filter(None, (trial.correction, note)))
        )
    return corrected
