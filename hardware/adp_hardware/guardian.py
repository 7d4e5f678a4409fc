"""The guardian: a process of its own that damps the robot when the node cannot.

The node sends it heartbeats over a socket. The kernel closes that socket however the node ends, and
a node that hangs stops beating. While the node is well, and before it has taken the robot over, the
guardian writes nothing.
"""

import contextlib
import enum
import json
import math
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time

from adp_core import teleop
from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_core.state import damp_command
from adp_hardware import host, wire
from adp_hardware.bus import Bus

EXIT_DAMPING = 1.5
"""Seconds of damping after the node's end: time to sink, should the motors go limp afterwards."""
STOP_GRACE = 0.01
"""Seconds that the node gets to answer the stop button itself."""

_POLL_PERIOD = 0.004
_REPLY_PERIOD = 0.1
_START_TIMEOUT = 120.0
_ALIVE = b"."


class Duty(enum.IntEnum):
    """What a heartbeat says of the node."""

    NONE = 0
    """The robot is not ours."""
    RESTING = 1
    """It was taken over, and the node writes nothing now."""
    DAMPING = 2
    DRIVING = 3


class Guardian:
    """The node's end: starts the guardian. Only `wait_until_ready` and `close` ever wait."""

    def __init__(
        self, interface: str, domain: int, timeout: float, read_stop: bool, realtime: bool
    ) -> None:
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        arguments = [theirs.fileno(), interface, domain, timeout, read_stop, realtime]
        with theirs:
            # In a session of its own, neither Ctrl-C, Ctrl-Z nor a closed terminal reaches it.
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, json.dumps(arguments)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._patience = _REPLY_PERIOD * 10 + timeout
        self._heard_at = self._beat_at = -math.inf
        self._duty = Duty.NONE

    def wait_until_ready(self) -> None:
        self._socket.settimeout(_START_TIMEOUT)
        with contextlib.suppress(OSError):
            if self._socket.recv(len(_ALIVE)):
                self._socket.setblocking(False)
                self._heard_at = time.monotonic()
                return
        raise AdpError("the guardian process did not start")

    def beat(self, duty: Duty, variant: int) -> None:
        now = time.monotonic()
        if duty is not self._duty or now - self._beat_at >= _POLL_PERIOD:
            with contextlib.suppress(OSError):  # `lost` reports a guardian that does not read.
                self._socket.send(bytes((duty, variant)))
                self._duty, self._beat_at = duty, now

    def listen(self) -> str | None:
        """Why the guardian has damped the robot, if it has since the last call."""
        messages, closed = _drain(self._socket)
        if closed:
            self._heard_at = -math.inf
        elif messages:
            self._heard_at = time.monotonic()
        return next((message.decode() for message in messages if message != _ALIVE), None)

    @property
    def lost(self) -> bool:
        return time.monotonic() - self._heard_at > self._patience

    def close(self) -> None:
        """End the guardian. It damps first, unless the last heartbeat said `Duty.NONE`."""
        self._socket.close()
        try:
            self.process.wait(2 * EXIT_DAMPING)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _drain(channel: socket.socket) -> tuple[list[bytes], bool]:
    """The waiting messages, and whether the other end is closed."""
    messages: list[bytes] = []
    while True:
        try:
            message = channel.recv(256)
        except BlockingIOError:
            return messages, False
        except ConnectionResetError:
            # The other end died with unread messages. What it had sent can still be read.
            continue
        if not message:
            return messages, True
        messages.append(message)


class _Watch:
    """The guardian's end."""

    def __init__(self, node: socket.socket, bus: Bus, timeout: float, read_stop: bool) -> None:
        self._node, self._timeout, self._read_stop = node, timeout, read_stop
        self._states, self._writer = bus.reader(wire.STATE_TOPIC), bus.writer(wire.COMMAND_TOPIC)
        self._duty, self._variant = Duty.NONE, 0
        self._beat_at = self._stop_at = math.inf
        self._replied_at = self._wrote_at = -math.inf
        self._tripped = b""
        """The reason, which every reply repeats until the node has damped too."""

    def run(self) -> None:
        while True:
            select.select([self._node], [], [], _POLL_PERIOD)
            # The clock is read first, so that a delay of our own never counts against the node.
            now = time.monotonic()
            beats, closed = _drain(self._node)
            if beats:
                self._duty, self._variant, self._beat_at = Duty(beats[-1][0]), beats[-1][1], now
            if closed:
                break
            if beats and self._duty is not Duty.DRIVING:
                self._tripped, self._stop_at = b"", math.inf
            if not self._tripped and (reason := self._reason_to_damp(now)):
                self._trip(reason)
            if self._tripped and now - self._wrote_at >= CONTROL_PERIOD:
                self._damp()
            if now - self._replied_at >= _REPLY_PERIOD:
                self._replied_at = now
                self._reply(self._tripped or _ALIVE)
        if self._duty is not Duty.NONE:
            self._trip("the node has died")
            for _ in range(round(EXIT_DAMPING / CONTROL_PERIOD)):
                time.sleep(CONTROL_PERIOD)
                self._damp()

    def _reason_to_damp(self, now: float) -> str | None:
        packets = self._states.take()
        if self._duty is Duty.DRIVING and self._read_stop and packets:
            with contextlib.suppress(wire.CorruptPacket):
                if teleop.stop_pressed(wire.decode_state(packets[-1], now).remote):
                    self._stop_at = min(self._stop_at, now)
        if now - self._stop_at > STOP_GRACE:
            return "the node did not answer the stop button"
        if self._duty >= Duty.DAMPING and now - self._beat_at > self._timeout:
            return f"the node gave no sign of life for {(now - self._beat_at) * 1e3:.0f} ms"
        return None

    def _trip(self, reason: str) -> None:
        self._tripped = reason.encode()
        self._damp()
        self._reply(self._tripped)
        # The terminal may be blocked.
        line = f"[guardian] damping: {reason}\n".encode()
        threading.Thread(target=os.write, args=(sys.stderr.fileno(), line), daemon=True).start()

    def _damp(self) -> None:
        self._writer.write(wire.encode_command(damp_command(self._variant), self._variant))
        self._wrote_at = time.monotonic()

    def _reply(self, message: bytes) -> None:
        with contextlib.suppress(OSError):  # A node that hangs does not read.
            self._node.send(message)


def _main() -> None:
    # A service manager signals every process at once. The guardian ends only after the node.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    descriptor, interface, domain, timeout, read_stop, realtime = json.loads(sys.argv[1])
    node = socket.socket(fileno=descriptor)
    node.setblocking(False)
    watch = _Watch(node, Bus(interface, domain), timeout, read_stop)
    if realtime:
        host.go_real_time(host.GUARDIAN_PRIORITY)
    watch.run()


if __name__ == "__main__":
    _main()
