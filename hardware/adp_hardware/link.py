"""The link to the robot: its newest state in, motor commands out."""

import math
import time
from collections.abc import Callable

from unitree_sdk2py.idl.default import unitree_hg_msg_dds__BmsState_
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import BmsState_

from adp_core.state import MotorCommand, RobotState
from adp_hardware import wire
from adp_hardware.bus import Bus

BATTERY_TIMEOUT = 5.0
"""Seconds after which the last report of the battery no longer counts."""
SILENCE = 0.5
"""Seconds without another's command after which `rt/lowcmd` counts as silent."""
_BACKLOG = 128
_BATTERY_BYTES = len(unitree_hg_msg_dds__BmsState_().serialize())


def battery_charge(packet: bytes) -> float | None:
    """Percent. None for a packet that cannot be read, which counts as no report."""
    try:
        charge = BmsState_.deserialize(packet).soc
    except Exception:  # The SDK's codec raises whatever it runs into.
        return None
    # It fills a packet that is too short with zeros, which would read as an empty battery.
    return float(charge) if charge <= 100 and len(packet) >= _BATTERY_BYTES else None


class Link:
    """`record` gets every state packet and its time, also those that a newer one has overtaken."""

    def __init__(self, bus: Bus, record: Callable[[bytes, float], None]) -> None:
        self.state: RobotState | None = None
        """The newest whole state."""
        self.corrupt = 0
        """State packets dropped so far."""
        self._record = record
        self._states = bus.reader(wire.STATE_TOPIC, _BACKLOG)
        self._commands = bus.reader(wire.COMMAND_TOPIC)
        self._batteries = bus.reader(wire.BATTERY_TOPIC)
        self._writer, self._waiter = bus.writer(wire.COMMAND_TOPIC), bus.waiter(self._states)
        self._battery, self._battery_at, self._foreign_at = 0.0, -math.inf, -math.inf

    def now(self) -> float:
        """Seconds, on the clock that the controller runs on. A time server never slews this one."""
        return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)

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
            self.state = wire.decode_state(packet, now, battery)
        except wire.CorruptPacket:
            self.corrupt += 1
            return False
        return True

    def read_others(self) -> None:
        """Take the battery's report, for later states to carry, and note others' commands."""
        for packet in self._batteries.take():
            if (charge := battery_charge(packet)) is not None:
                self._battery, self._battery_at = charge, self.now()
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
