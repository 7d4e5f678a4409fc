"""Turns a stream of `LowState` packets into arrays on the robot's own clock."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_core.slots import NUM_SLOTS
from adp_core.state import TICK_PERIOD, ticks_between
from adp_hardware import wire
from adp_recording.cdr import HEADER

MAX_HOURS = 4
"""The longest log that is read as arrays."""

_CLOCK_JUMP = 1.0
"""Seconds by which the robot's tick may outrun the arrivals before it counts as having jumped."""
_ABSURD = 1e5
"""No sensor reads this much, in any unit."""

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class States:
    """One row for each state or each period. Names, units and frames are those of `RobotState`."""

    time: Array
    """Seconds from the first state."""
    quaternion: Floats
    gyro: Floats
    accelerometer: Floats
    joint_pos: Floats
    joint_vel: Floats
    joint_torque: Floats
    peak_torque: Floats
    """The largest magnitude within the period. Temperatures are the highest, the rest are means."""
    casing_temperature: NDArray[np.int16]
    winding_temperature: NDArray[np.int16]


_MEANS = ("time", "quaternion", "gyro", "accelerometer", "joint_pos", "joint_vel", "joint_torque")
_NAMES = [field.name for field in fields(States)]


class StateCollector:
    """With a `period` (s), the states within each period become one row.

    States arrive in bursts, so their times come from the robot's tick. Unless `trust_tick`, that
    is done only where the tick runs at the pace of the arrivals.
    """

    def __init__(self, period: float | None, trust_tick: bool) -> None:
        self.count = self.unusable = 0
        self.variant = 0
        self.start: int | None = None
        """Unix time of the first state, ns."""
        self._period, self._trust_tick = period, trust_tick
        self._rest: dict[str, np.ndarray] = {}
        self._columns: dict[str, list[np.ndarray]] = {name: [] for name in _NAMES}
        self._clock: list[Array] = []
        """Rows of arrival (s), tick and time (s)."""

    @property
    def latest(self) -> float:
        """The time of the newest state."""
        return float(self._clock[-1][-1, 2]) if self._clock else 0.0

    def finish(self) -> None:
        """Call after the last packet."""
        if self._rest:
            self._keep(self._rest, last=True)

    def take(self, until: float, keep_from: float) -> States:
        """The rows before `until`. Those before `keep_from` are then forgotten. Seconds."""
        columns = {name: np.concatenate(self._columns.pop(name)) for name in _NAMES}
        kept, end = np.searchsorted(columns["time"], [keep_from, until])
        self._columns = {name: [column[kept:].copy()] for name, column in columns.items()}
        clock = np.concatenate(self._clock)
        self._clock = [clock[min(np.searchsorted(clock[:, 2], keep_from), len(clock) - 1) :].copy()]
        return States(*(column[:end] for column in columns.values()))

    def time_at(self, stamps: Array, ticks: Array | None = None) -> Array:
        """The times of Unix stamps (ns), or of the states with `ticks` there."""
        self._clock = [np.concatenate(self._clock)]
        arrival, tick, time = self._clock[0].T
        seconds = (np.asarray(stamps, float) - float(self.start or 0)) * 1e-9
        near = np.minimum(np.searchsorted(arrival, seconds - 1e-6), len(arrival) - 1)
        rough = time[near] + seconds - arrival[near]
        if ticks is None:
            return rough
        exact = time[near] + ticks_between(tick[near], ticks) * TICK_PERIOD
        return np.where(np.abs(exact - rough) < _CLOCK_JUMP, exact, rough)

    def add(self, received: Sequence[tuple[int, bytes]]) -> None:
        """A batch of packets, each with its Unix time in ns."""
        whole = [(t, p) for t, p in received if len(p) == wire.STATE_BYTES and p[:2] == HEADER[:2]]
        self.unusable += len(received) - len(whole)
        if not whole:
            return
        records, signed = wire.decode_states([packet for _, packet in whole])
        stamps = np.array([stamp for stamp, _ in whole], float)
        motors = records["motors"][:, :NUM_SLOTS]
        rows = {
            "quaternion": records["quaternion"],
            "gyro": records["gyroscope"],
            "accelerometer": records["accelerometer"],
            "joint_pos": motors["q"],
            "joint_vel": motors["dq"],
            "joint_torque": motors["tau_est"],
        }
        with np.errstate(invalid="ignore", over="ignore"):
            usable = (np.abs(np.hstack(list(rows.values()))) < _ABSURD).all(axis=1)
            usable &= np.abs(np.linalg.norm(rows["quaternion"], axis=1) - 1) < 0.1
        # Some simulators fill in no CRC.
        if signed.any():
            usable &= signed
        self.unusable += int((~usable).sum())
        if not usable.any():
            return
        if self.start is None:
            self.start = int(stamps[usable][0])
            self.variant = int(records["mode_machine"][usable][0])
        time, fresh = self._times((stamps[usable] - self.start) * 1e-9, records["tick"][usable])
        if not fresh.any():
            return
        taken = np.flatnonzero(usable)[fresh]
        rows = {name: values[taken] for name, values in rows.items()}
        temperature = motors["temperature"][taken]
        rows["time"], rows["peak_torque"] = time[fresh], np.abs(rows["joint_torque"])
        rows["casing_temperature"], rows["winding_temperature"] = np.moveaxis(temperature, 2, 0)
        self.count += len(taken)
        self._keep({k: np.concatenate([self._rest.get(k, v[:0]), v]) for k, v in rows.items()})

    def _times(self, arrival: Array, tick: np.ndarray) -> tuple[Array, NDArray[np.bool_]]:
        """The time of each state, and whether it is later than all before it."""
        first = not self._clock
        last_arrival, last_tick, last_time = (0.0, tick[0], 0.0) if first else self._clock[-1][-1]
        arrival = np.maximum.accumulate(np.maximum(arrival, last_arrival))
        waited = np.diff(arrival, prepend=last_arrival)
        ticks = np.concatenate([[last_tick], tick]).astype(float)
        ticked = ticks_between(ticks[:-1], ticks[1:]) * TICK_PERIOD
        steps = np.where(np.abs(ticked - waited) < _CLOCK_JUMP, ticked, waited)
        if not (self._trust_tick or abs(steps.sum() - waited.sum()) < 0.2 * waited.sum()):
            steps = waited
        time = last_time + np.cumsum(steps)
        if time.max() > MAX_HOURS * 3600:
            raise AdpError(f"its states span more than {MAX_HOURS} hours, the limit")
        latest = np.maximum.accumulate(np.concatenate([[-1.0 if first else last_time], time]))
        fresh = time > latest[:-1] + 1e-9
        if fresh.any():
            self._clock.append(np.column_stack([arrival, tick, time])[fresh])
        return time, fresh

    def _keep(self, rows: dict[str, np.ndarray], last: bool = False) -> None:
        if self._period is not None:
            slot = np.floor(rows["time"] / self._period + 1e-4)
            starts = np.flatnonzero(np.diff(slot, prepend=-1))
            # The next batch may have more states of the last period.
            end = len(slot) if last else starts[-1]
            self._rest = {name: values[end:] for name, values in rows.items()}
            rows = _reduce(
                {name: column[:end] for name, column in rows.items()}, starts[starts < end]
            )
        for name, values in rows.items():
            self._columns[name].append(values)


def _reduce(rows: dict[str, np.ndarray], starts: np.ndarray) -> dict[str, np.ndarray]:
    counts = np.diff(starts, append=len(rows["time"]))
    quaternion = rows["quaternion"]
    same_side = (quaternion * np.repeat(quaternion[starts], counts, axis=0)).sum(
        axis=1, keepdims=True
    ) >= 0
    rows = rows | {"quaternion": np.where(same_side, quaternion, -quaternion)}
    return {
        name: (np.add.reduceat(values, starts).T / counts.astype(values.dtype)).T
        if name in _MEANS
        else np.maximum.reduceat(values, starts)
        for name, values in rows.items()
    }
