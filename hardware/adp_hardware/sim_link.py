"""The links to a simulated robot, which is told how the node is getting on, and may wait for it."""

import dataclasses
import time
from collections.abc import Callable

from adp_core.state import TICK_PERIOD, TICK_WRAP, MotorCommand, ticks_between
from adp_hardware.bus import Bus
from adp_hardware.link import Link
from adp_hardware.loop import ControlLoop, Step
from adp_hardware.progress import PROGRESS_TOPIC, Departure, Progress


class SimLink(Link):
    """Set `loop`, and call `stepped` after each of its steps."""

    loop: ControlLoop
    marks = 0
    """Count each label of the simulation's here, once it is in the log."""

    def __init__(self, bus: Bus, record: Callable[[bytes, float], None]) -> None:
        super().__init__(bus, record)
        self._progress = bus.writer(PROGRESS_TOPIC)
        self._step: Step | None = None
        self._steps, self._packet = 0, b""
        self._departure: Departure | None = None

    def send(self, command: MotorCommand) -> bytes:
        self._packet = super().send(command)
        self._departure = Departure(time.monotonic(), time.time() - self._states.written_at)
        return self._packet

    def stepped(self, step: Step) -> None:
        self._step, self._steps = step, self._steps + 1
        if step.command is None:
            self._packet, self._departure = b"", None
        self._report()

    def _report(self) -> None:
        if (step := self._step) is None:
            return
        ticks = round((self.loop.due - step.state.time) / TICK_PERIOD)
        progress = Progress(
            steps=self._steps,
            next_tick=(step.state.tick + ticks) % TICK_WRAP,
            command_crc=self._packet[-4:].hex() or None,
            mode=step.mode,
            events=step.events,
            alarm=step.alarm,
            marks=self.marks,
            heard=self.loop.young_velocity,
            request_waiting=self.loop.request_waiting,
            departure=self._departure,
        )
        self._progress.write(progress.encode())


class LockstepLink(SimLink):
    """Time is the robot's tick, which stands still until the node has answered."""

    def now(self) -> float:
        return self.state.time if self.state else 0.0

    def receive(self) -> bool:
        before = self.state
        fresh = super().receive()
        if fresh and before and self.now() == before.time:
            # The robot repeats its state while it waits: our answer may have been lost.
            if self._packet:
                self._writer.write(self._packet)
            self._report()
        return fresh

    def _accept(self, packet: bytes) -> bool:
        before = self.state
        accepted = super()._accept(packet)
        if accepted and before and self.state:
            seconds = ticks_between(before.tick, self.state.tick) * TICK_PERIOD
            self.state = dataclasses.replace(self.state, time=before.time + seconds)
        return accepted
