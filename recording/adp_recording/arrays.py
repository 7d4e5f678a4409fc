"""Reads a whole log as arrays."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_core.state import Event, Mode
from adp_recording import messages
from adp_recording.cdr import MALFORMED
from adp_recording.log import Log
from adp_recording.states import StateCollector, States

_BATCH = 2000
_NUMERIC = (messages.STEP_TOPIC, messages.TRUTH_TOPIC, messages.TRUE_PUSH_TOPIC)
_UNUSED = ("casing_temperature", "winding_temperature", "motor_fault", "torque")

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Recording:
    """Every time is in seconds from the first state."""

    log: Log
    start: float
    """Unix time of the first state."""
    variant: int
    state_count: int
    states: States
    steps: Columns
    """Fields of `messages.STEP`, and the `time` of the state that each step used."""
    events: list[tuple[float, Event]]
    marks: list[tuple[float, str]]
    truth: Columns
    """Fields of `messages.TRUTH`, and `time`. Only a simulation has rows."""
    true_pushes: Columns
    problems: list[str]
    """All that is missing from the log, in words."""

    @property
    def duration(self) -> float:
        return float(self.states.time[-1])

    def step_before(self, time: Array) -> np.ndarray:
        """The row of the step in force at each `time`. There must be steps."""
        return np.maximum(np.searchsorted(self.steps["time"], time, "right") - 1, 0)

    def steps_in(self, mode: Mode) -> np.ndarray:
        return self.steps["mode"] == messages.MODES.index(mode)


def read_log(path: Path | str, period: float | None = None, *, progress: bool = False) -> Recording:
    """Read a log of ours or a rosbag2 recording of `LowState`.

    With a `period` (s), the states within each period become one row, which saves memory.
    """
    log = Log(path)
    state_topic, problems = _state_topic(log, progress)
    collector = StateCollector(period, trust_tick=log.ours)
    tables = {topic: list[Columns]() for topic in _NUMERIC}
    batches = defaultdict[str, list[tuple[int, bytes]]](list)

    def take(topic: str) -> None:
        if topic == state_topic:
            collector.add(batches.pop(topic, []))
        elif topic in _NUMERIC:
            tables[topic].append(_decode(topic, batches.pop(topic, [])))

    try:
        for topic, _, stamp, data in log.messages(progress):
            if topic == state_topic or topic in messages.TYPES:
                batches[topic].append((stamp, data))
                if len(batches[topic]) == _BATCH:
                    take(topic)
        for topic in state_topic, *_NUMERIC:
            take(topic)
        states = collector.finish()
        events = [(t, Event(*messages.EVENT.strings(m))) for t, m in batches[messages.EVENT_TOPIC]]  # type: ignore[arg-type]
        marks = [(t, messages.MARK.strings(m)[0]) for t, m in batches[messages.MARK_TOPIC]]
        dropped = messages.DROPPED.numbers([m for _, m in batches[messages.DROPPED_TOPIC][-1:]])
    except MALFORMED:
        raise AdpError(f"{log.path} has a message that does not fit its type") from None
    except AdpError as error:
        raise AdpError(f"cannot read {log.path}: {error}") from None
    if states is None:
        why = f": all {collector.unusable} are malformed or compressed" * bool(collector.unusable)
        raise log.lacks(f"usable {messages.LOW_STATE} message{why}")

    steps, truth, pushes = (
        {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
        for parts in tables.values()
    )
    steps["stamp"] -= (steps["now"] - steps["state_time"]) * 1e9
    for table in (steps, truth, pushes):
        table["time"] = collector.time_at(table.pop("stamp"), table["tick"].astype(float))
    steps["time"] = np.maximum.accumulate(steps["time"])
    problems += ["the recorder dropped {} states and {} other records".format(*n) for n in dropped]
    if collector.unusable:
        problems.append(f"{collector.unusable} states are corrupt or not numbers, and left out")

    def timed(items: list) -> list:
        times = collector.time_at(np.array([stamp for stamp, _ in items], float)).tolist()
        return [(time, item) for time, (_, item) in zip(times, items, strict=True)]

    return Recording(
        log=log,
        start=(collector.start or 0) * 1e-9,
        variant=collector.variant,
        state_count=collector.count,
        states=states,
        steps=steps,
        events=timed(events),
        marks=timed(marks),
        truth=truth,
        true_pushes=pushes,
        problems=log.problems + problems,
    )


def _state_topic(log: Log, progress: bool) -> tuple[str, list[str]]:
    """The topic with the most states, since the robot also sends a slow copy of them."""
    if log.ours:
        return messages.STATE_TOPIC, []
    counts = Counter(t for t, kind, _, _ in log.messages(progress) if kind == messages.LOW_STATE)
    if not counts:
        raise log.lacks(f"{messages.LOW_STATE} message")
    (topic, _), *others = counts.most_common()
    return topic, [f"{other} is left out: the states are those of {topic}" for other, _ in others]


def _decode(topic: str, batch: list[tuple[int, bytes]]) -> Columns:
    """Vectors are kept in single precision."""
    records = messages.TYPES[topic].numbers([data for _, data in batch])
    columns = {name: records[name] for name in records.dtype.names or () if name not in _UNUSED}
    columns["stamp"] = np.array([stamp for stamp, _ in batch], float)
    return {name: c.astype(np.float32 if c.ndim > 1 else c.dtype) for name, c in columns.items()}
