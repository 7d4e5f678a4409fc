"""Reads a whole log as arrays."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_core.state import Event, Mode
from adp_recording import messages
from adp_recording.log import MALFORMED, Log
from adp_recording.states import StateCollector, States

_BATCH = 2000
_NUMERIC = (messages.STEP_TOPIC, messages.TRUTH_TOPIC, messages.TRUE_PUSH_TOPIC)
_SELDOM_NEEDED = ("casing_temperature", "winding_temperature", "motor_fault", "torque")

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
    collector, tables = StateCollector(period, trust_tick=log.ours), _Tables()
    events, marks, dropped = [], [], (0, 0)
    try:
        for topic, _, stamp, data in log.messages(progress):
            if topic == state_topic:
                collector.add(stamp, data)
            elif topic in _NUMERIC:
                tables.add(topic, stamp, data)
            elif topic == messages.EVENT_TOPIC:
                kind, name, message = messages.EVENT.strings(data)
                events.append((stamp, Event(kind, name, message)))  # type: ignore[arg-type]
            elif topic == messages.MARK_TOPIC:
                marks.append((stamp, messages.MARK.strings(data)[0]))
            elif topic == messages.DROPPED_TOPIC:
                dropped = messages.DROPPED.numbers([data]).item()
        states = collector.finish()
        steps, truth, pushes = (tables.columns(topic) for topic in _NUMERIC)
    except MALFORMED:
        raise AdpError(f"{log.path} has a message that does not fit its type") from None
    except AdpError as error:
        raise AdpError(f"cannot read {log.path}: {error}") from None
    if states is None:
        refused = f": all {collector.unusable} are malformed or compressed" * bool(
            collector.unusable
        )
        raise log.lacks(f"usable {messages.LOW_STATE} message{refused}")

    steps["stamp"] -= (steps["now"] - steps["state_time"]) * 1e9
    for table in (steps, truth, pushes):
        table["time"] = collector.time_at(table.pop("stamp"), table["tick"].astype(float))
    steps["time"] = np.maximum.accumulate(steps["time"])
    if any(dropped):
        problems.append("the recorder dropped {} states and {} other records".format(*dropped))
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
    """The robot also sends a slow copy of its state: the busiest topic is the one to read."""
    if log.ours:
        return messages.STATE_TOPIC, []
    counts = Counter(t for t, kind, _, _ in log.messages(progress) if kind == messages.LOW_STATE)
    if not counts:
        raise log.lacks(f"{messages.LOW_STATE} message")
    (topic, _), *others = counts.most_common()
    return topic, [f"{other} is left out: the states are those of {topic}" for other, _ in others]


class _Tables:
    """Decodes messages in batches, and keeps their vectors in single precision."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[bytes]] = defaultdict(list)
        self._stamps: dict[str, list[int]] = defaultdict(list)
        self._parts: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))

    def add(self, topic: str, stamp: int, data: bytes) -> None:
        self._stamps[topic].append(stamp)
        self._waiting[topic].append(data)
        if len(self._waiting[topic]) == _BATCH:
            self._decode(topic)

    def columns(self, topic: str) -> Columns:
        self._decode(topic)
        parts = self._parts.pop(topic)
        columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        return columns | {"stamp": np.array(self._stamps[topic], float)}

    def _decode(self, topic: str) -> None:
        records = messages.TYPES[topic].numbers(self._waiting.pop(topic, []))
        for name in records.dtype.names or ():
            if name not in _SELDOM_NEEDED:
                values = records[name]
                kind = np.float32 if values.ndim > 1 else values.dtype
                self._parts[topic][name].append(values.astype(kind))
