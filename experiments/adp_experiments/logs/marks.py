"""Applies the marks that the operator set during a run to its trials."""

import bisect
from collections.abc import Sequence
from dataclasses import replace

from adp_experiments.logs.trial import LoggedTrial
from adp_recording.messages import ASSISTED

MARK_REACH = 30.0
"""Seconds after a push in which a mark of `ASSISTED` is about it, not about the next."""

_NAMED = 10
"""Marks without a push that are named one by one."""


def apply_marks(
    trials: Sequence[LoggedTrial], marks: Sequence[tuple[float, str]]
) -> tuple[list[LoggedTrial], list[str]]:
    """The marked trials, and a problem for each mark that no push was found for."""
    marked, starts = list(trials), [trial.push.time for trial in trials]
    labels = [mark for mark in marks if not _says_assisted(mark[1])]
    times, used = [time for time, _ in labels], set()
    for number, start in enumerate(starts):
        if before := bisect.bisect_right(times, start):
            used.add(labels[before - 1])
            marked[number] = replace(marked[number], label=labels[before - 1][1])
    for time, text in marks:
        following = bisect.bisect_left(starts, time)
        recent = following > 0 and (
            time - starts[following - 1] < MARK_REACH or following == len(starts)
        )
        if _says_assisted(text) and (meant := following - recent) < len(starts):
            used.add((time, text))
            # That the rope helped does not undo a fall.
            if marked[meant].outcome != "fell":
                marked[meant] = marked[meant].judged("assisted", "marked by the operator")
    unused = [(time, text) for time, text in marks if (time, text) not in used and text.strip()]
    problems = [f"no push was found for the mark '{text}' at {time:.1f} s" for time, text in unused]
    if len(problems) > _NAMED:
        problems[_NAMED:] = [f"{len(problems) - _NAMED} more marks have no push"]
    return marked, problems


def _says_assisted(text: str) -> bool:
    return text.strip().casefold().startswith(ASSISTED)
