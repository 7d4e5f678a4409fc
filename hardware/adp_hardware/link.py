"""The link to the robot: its newest state in, motor commands out."""

import dataclasses
import math
import time
from collections.abc import Callable

from unitree_sdk2py.idl.unitree_hg.msg.dds_ import BmsState_

from adp_core.state import TICK_PERIOD, MotorCommand, RobotState, ticks_between
from adp_hardware import wire
from adp_hardware.bus import Bus

BATTERY_TIMEOUT = 5.0
"""Seconds after which the last report of the battery no longer counts."""
SILENCE = 0.5
"""Seconds without another's command after which `rt/lowcmd` counts as silent."""
_BACKLOG = 64


def battery_charge(packet: bytes) -> float:
    """Percent."""
    return float(BmsState_.deserialize(packet).soc)


class Link:
    """With `lockstep`, time is the robot's tick and not the host's clock.

    `record` gets every state packet and its time, also those that a newer one has overtaken.
    """

    def __init__(self, bus: Bus, lockstep: bool, record: Callable[[bytes, float], None]) -> None:
        self.state: RobotState | None = None
        """The newest whole state."""
        self.packet = b""
        """The bytes of `state`."""
        self.corrupt = 0
        """State packets dropped so far."""
        self.lockstep = lockstep
        self._record = record
        self._states = bus.reader(wire.STATE_TOPIC, _BACKLOG)
        self._commands = bus.reader(wire.COMMAND_TOPIC)
        self._batteries = bus.reader(wire.BATTERY_TOPIC)
        self._writer, self._waiter = bus.writer(wire.COMMAND_TOPIC), bus.waiter(self._states)
        self._battery, self._battery_at, self._foreign_at = 0.0, -math.inf, -math.inf

    def now(self) -> float:
        if not self.lockstep:
            return time.monotonic()
        return self.state.time if self.state else 0.0

    @property
    def written_at(self) -> float:
        """When the newest state packet was written: Unix time on the robot's clock."""
        return self._states.written_at

    def wait(self, seconds: float) -> None:
        """Sleep until a state arrives, for `seconds` at most."""
        self._waiter.wait(seconds)

    def receive(self) -> bool:
        """Take the newest whole state, and say whether there was one."""
        packets = self._states.take()
        fresh = any(map(self._accept, reversed(packets)))
        for packet in packets:
            self._record(packet, self.now())
        return fresh

    def _accept(self, packet: bytes) -> bool:
        now = self.now()
        battery = self._battery if now - self._battery_at < BATTERY_TIMEOUT else None
        try:
            state = wire.decode_state(packet, now, battery)
        except wire.CorruptPacket:
            self.corrupt += 1
            return False
        if self.lockstep and self.state:
            now += ticks_between(self.state.tick, state.tick) * TICK_PERIOD
            state = dataclasses.replace(state, time=now)
        self.state, self.packet = state, packet
        return True

    def read_others(self) -> None:
        """Take the battery's report, for later states to carry, and note others' commands."""
        for packet in self._batteries.take():
            self._battery, self._battery_at = battery_charge(packet), self.now()
        if self._commands.take():
            self._foreign_at = self.now()

    @property
    def foreign_writer(self) -> bool:
        """Whether anyone else has written a motor command within `SILENCE`."""
        return self.now() - self._foreign_at < SILENCE

    def send(self, command: MotorCommand) -> bytes:
        """Write a command, and return its packet. The robot must have been heard first."""
        assert self.state is not None
        packet = wire.encode_command(command, self.state.variant)
        self._writer.write(packet)
        return packet

    def repeat(self, packet: bytes) -> None:
        self._writer.write(packet)
