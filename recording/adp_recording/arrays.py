"""Reads a log as arrays: all at once, or one segment at a time."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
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
_SAMPLE = 5000
"""States at the start of another program's recording, by which its fastest topic is found."""
_NUMERIC = (messages.STEP_TOPIC, messages.TRUTH_TOPIC, messages.TRUE_PUSH_TOPIC)
_UNUSED = ("casing_temperature", "winding_temperature", "motor_fault", "torque")

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Recording:
    """Every time is in seconds from the log's first state.

    In a segment, the count, events, marks and problems are those of the log up to there.
    """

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
    span: tuple[float, float] = (0.0, math.inf)
    """The part of the log that a segment stands for. Its arrays reach a margin further."""

    @property
    def duration(self) -> float:
        """From the log's first state to the last one here."""
        return float(self.states.time[-1])

    def step_before(self, time: Array) -> np.ndarray:
        """The row of the step in force at each `time`. There must be steps."""
        return np.maximum(np.searchsorted(self.steps["time"], time, "right") - 1, 0)

    def steps_in(self, mode: Mode) -> np.ndarray:
        return self.steps["mode"] == messages.MODES.index(mode)


def read_log(
    path: Path | str | Log, period: float | None = None, *, progress: bool = False
) -> Recording:
    """Read a log of ours or a rosbag2 recording of `LowState`.

    With a `period` (s), the states within each period become one row, which saves memory.
    """
    (recording,) = read_segments(path, period, math.inf, 0.0, progress=progress)
    return recording


def read_segments(
    path: Path | str | Log,
    period: float | None,
    length: float,
    margin: float,
    *,
    progress: bool = False,
) -> Iterator[Recording]:
    """As `read_log`, but `length` seconds at a time, with `margin` seconds more on each side.

    Memory then does not grow with the log. A segment within a gap has no states, and is left out.
    """
    log = Log.of(path)
    reader, begin = _Reader(log, period), 0.0
    try:
        for _ in reader.batches(progress):
            # One more second lets the steps and the last period arrive.
            while reader.states.latest > begin + length + margin + 1:
                segment = reader.segment(begin, begin := begin + length, margin)
                if len(segment.states.time):
                    yield segment
        last = reader.segment(begin, math.inf, margin) if reader.states.count else None
    except MALFORMED:
        raise AdpError(f"{log.path} has a message that does not fit its type") from None
    except AdpError as error:
        raise AdpError(f"cannot read {log.path}: {error}") from None
    if last is None:
        why = f": all {reader.states.unusable} are malformed or compressed"
        raise log.lacks(f"usable {messages.LOW_STATE} message{why * bool(reader.states.unusable)}")
    yield last


class _Reader:
    def __init__(self, log: Log, period: float | None) -> None:
        self._log, self.states = log, StateCollector(period, trust_tick=log.ours)
        self._state_topic, self._problems = _state_topic(log)
        self._waiting = defaultdict[str, list[tuple[int, bytes]]](list)
        self._tables = {topic: list[Columns]() for topic in _NUMERIC}
        self._events: list[tuple[float, Event]] = []
        self._marks: list[tuple[float, str]] = []

    def batches(self, progress: bool) -> Iterator[None]:
        """Read the log, and yield whenever more states have been taken in."""
        waiting, wanted = self._waiting, {self._state_topic, *messages.TYPES}
        for topic, _, stamp, data in self._log.messages(progress):
            if topic in wanted:
                batch = waiting[topic]
                batch.append((stamp, data))
                if len(batch) == _BATCH and topic == self._state_topic:
                    self.states.add(waiting.pop(topic))
                    yield
                elif len(batch) == _BATCH and topic in _NUMERIC:
                    self._tables[topic].append(_decode(topic, waiting.pop(topic)))
        self.states.add(waiting.pop(self._state_topic, []))
        self.states.finish()
        yield

    def segment(self, begin: float, end: float, margin: float) -> Recording:
        states, waiting = self.states, self._waiting
        steps, truth, pushes = (self._table(topic, end - margin) for topic in _NUMERIC)
        steps["time"] = np.maximum.accumulate(steps["time"])
        for time, data in self._timed(messages.EVENT_TOPIC):
            self._events.append((time, Event(*messages.EVENT.strings(data))))  # type: ignore[arg-type]
        for time, data in self._timed(messages.MARK_TOPIC):
            self._marks.append((time, messages.MARK.strings(data)[0]))
        dropped = messages.DROPPED.numbers([m for _, m in waiting[messages.DROPPED_TOPIC][-1:]])
        problems = self._log.problems + self._problems
        problems += [
            "the recorder dropped {} states and {} other records".format(*n) for n in dropped
        ]
        if states.unusable:
            problems.append(f"{states.unusable} states are corrupt or not numbers, and left out")
        return Recording(
            log=self._log,
            start=(states.start or 0) * 1e-9,
            variant=states.variant,
            state_count=states.count,
            states=states.take(end + margin, end - margin),
            steps=steps,
            events=list(self._events),
            marks=list(self._marks),
            truth=truth,
            true_pushes=pushes,
            problems=problems,
            span=(begin, end),
        )

    def _timed(self, topic: str) -> Iterator[tuple[float, bytes]]:
        batch = self._waiting.pop(topic, [])
        times = self.states.time_at(np.array([stamp for stamp, _ in batch], float)).tolist()
        return zip(times, (data for _, data in batch), strict=True)

    def _table(self, topic: str, keep_from: float) -> Columns:
        """All rows of `topic` that are held. Those before `keep_from` are then forgotten."""
        parts = [*self._tables.pop(topic), _decode(topic, self._waiting.pop(topic, []))]
        for part in parts:
            if "time" not in part:
                stamps = part.pop("stamp")
                if topic == messages.STEP_TOPIC:
                    stamps -= (part["now"] - part["state_time"]) * 1e9
                part["time"] = self.states.time_at(stamps, part["tick"].astype(float))
        table = {
            name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])
        }
        kept = table["time"] >= keep_from
        self._tables[topic] = [{name: column[kept] for name, column in table.items()}]
        return table


def _state_topic(log: Log) -> tuple[str, list[str]]:
    """The topic with the most states, since the robot also sends a slow copy of them."""
    if log.ours:
        return messages.STATE_TOPIC, []
    topics = (topic for topic, kind, _, _ in log.messages() if kind == messages.LOW_STATE)
    if not (counts := Counter(itertools.islice(topics, _SAMPLE))):
        raise log.lacks(f"{messages.LOW_STATE} message")
    (topic, _), *others = counts.most_common()
    return topic, [f"{other} is left out: the states are those of {topic}" for other, _ in others]


def _decode(topic: str, batch: list[tuple[int, bytes]]) -> Columns:
    """Vectors are kept in single precision."""
    records = messages.TYPES[topic].numbers([data for _, data in batch])
    columns = {name: records[name] for name in records.dtype.names or () if name not in _UNUSED}
    columns["stamp"] = np.array([stamp for stamp, _ in batch], float)
    return {name: c.astype(np.float32 if c.ndim > 1 else c.dtype) for name, c in columns.items()}
