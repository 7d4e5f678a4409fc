"""What the robot's side needs from Linux: an interface, a lock, and priority."""

import contextlib
import ctypes
import fcntl
import gc
import os
import socket
import struct
import sys
import threading
from pathlib import Path

from adp_core.errors import AdpError

LOOPBACK = "lo"
ROBOT_DOMAIN = 0
MAX_DOMAIN = 232
"""DDS's ports end there."""

GUARDIAN_PRIORITY, NODE_PRIORITY, BRIDGE_PRIORITY = 60, 50, 45
"""The guardian is first, so that a node that spins cannot keep it from running."""

_SWITCH_INTERVAL = 1e-4
"""Seconds that a thread may have to wait for Python's lock."""
_GET_FLAGS, _GET_ADDRESS = 0x8913, 0x8915
_LOCK_MAPPED_PAGES, _ONCE_TOUCHED = 0x1, 0x4
_UP, _RUNNING = 0x1, 0x40
_WAKE_UP_LATENCY = "/dev/cpu_dma_latency"
"""Linux keeps to the microseconds that are written here, for as long as the file stays open."""


def interface_address(name: str) -> str:
    """The IPv4 address of a network interface that is ready for use."""
    names = [known for _, known in socket.if_nameindex()]
    if name not in names:
        raise AdpError(f"there is no network interface '{name}'. This host has: {', '.join(names)}")
    request = struct.pack("40s", name.encode())
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        (flags,) = struct.unpack_from("H", fcntl.ioctl(probe, _GET_FLAGS, request), 16)
        if not flags & _UP:
            raise AdpError(f"{name} is down. Run: sudo ip link set {name} up")
        if not flags & _RUNNING:
            raise AdpError(f"{name} has no link. Check the cable, and that the robot is on")
        try:
            return socket.inet_ntoa(fcntl.ioctl(probe, _GET_ADDRESS, request)[20:24])
        except OSError:
            raise AdpError(
                f"{name} has no IPv4 address. Give it one on the robot's network: "
                f"sudo ip addr add 192.168.123.222/24 dev {name}"
            ) from None


def claim(role: str, domain: int) -> socket.socket:
    """Be this host's only `role` on a DDS domain, until the socket or the process is closed."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0adp/{role}/{domain}")
    except OSError:
        lock.close()
        raise AdpError(
            f"another {role} is running on DDS domain {domain}. Stop it first; "
            "a second simulation needs a domain:= of its own"
        ) from None
    return lock


def go_real_time(level: int) -> bool:
    """Run this thread at a real-time `level`, and the process's others just below, if allowed.

    The others are raised too, as a thread that is put off while it holds Python's lock, or while it
    receives a packet, holds this one up. Later threads and child processes inherit nothing.
    """
    # A full collection of all that the imports left would outlast several control steps.
    gc.freeze()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    # Pages that are in memory stay there. Without the right to that, the call does nothing.
    ctypes.CDLL(None).mlockall(_LOCK_MAPPED_PAGES | _ONCE_TOUCHED)
    # A core that sleeps can wake late: by milliseconds, in a virtual machine.
    with contextlib.suppress(OSError):
        os.write(os.open(_WAKE_UP_LATENCY, os.O_WRONLY), struct.pack("i", 0))
    policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
    try:
        for task in Path("/proc/self/task").iterdir():
            own = int(task.name) == threading.get_native_id()
            with contextlib.suppress(ProcessLookupError):
                os.sched_setscheduler(int(task.name), policy, os.sched_param(level - (not own)))
    except OSError:
        return False
    return True
