"""The logs of one report: which files count, and what they and their policies are called."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from adp_core.errors import AdpError
from adp_experiments.logs.analysis import Analysis
from adp_experiments.logs.corrections import corrections_file
from adp_recording.log import Log

_HASH_LETTERS = 8


@dataclass(frozen=True)
class Source:
    log: Log
    given: int
    """The place of its file among those that were given."""
    name: str
    """As much of its path as tells it from the others."""
    copies: tuple[str, ...] = ()
    """The names of further logs of the same run, which are left out."""


def open_sources(paths: Sequence[Path]) -> list[Source]:
    """One for each run. Of several copies the longest is taken, since the others may be cut."""
    if len({path.expanduser().resolve() for path in paths}) < len(paths):
        raise AdpError("a log is named twice, and its pushes would count twice")
    found = [
        Source(log, given, f"{name} (part {log.part})" if log.part else name)
        for given, (path, name) in enumerate(zip(paths, _short_names(paths), strict=True))
        for log in Log(path).split()
    ]
    # A pattern such as logs/*.mcap also finds the bridge's files.
    runs: dict[object, list[Source]] = {}
    for source in [source for source in found if not source.log.truth_only] or found:
        # A run's first message has its time to the nanosecond.
        runs.setdefault(next(source.log.messages(), source.name), []).append(source)
    sources = []
    for same in runs.values():
        kept = max(same, key=lambda one: (one.log.size, corrections_file(one.log).exists()))
        sources.append(replace(kept, copies=tuple(one.name for one in same if one is not kept)))
    return sources


def policy_names(
    sources: Sequence[Source], analyses: Sequence[Analysis], given: Sequence[str | None]
) -> list[str]:
    """For each log, the name of its policy: that `given` for any log of it, or else its hash.

    A log with no policy in it counts as that of a policy of its own.
    """
    keys = [
        one.policy or f"policy of {source.name}"
        for source, one in zip(sources, analyses, strict=True)
    ]
    names: dict[str, str] = {}
    for key, name in zip(keys, given, strict=True):
        if name and names.setdefault(key, name) != name:
            raise AdpError(f"the logs named '{names[key]}' and '{name}' have the same policy")
    return [
        names.get(key) or (f"policy {key[:_HASH_LETTERS]}" if one.policy else key)
        for key, one in zip(keys, analyses, strict=True)
    ]


def _short_names(paths: Sequence[Path]) -> list[str]:
    parts = [path.expanduser().resolve().parts for path in paths]
    names = []
    for own in parts:
        depths = range(1, len(own) + 1)
        depth = next((d for d in depths if sum(p[-d:] == own[-d:] for p in parts) == 1), len(own))
        names.append(str(Path(*own[-depth:])))
    return names
