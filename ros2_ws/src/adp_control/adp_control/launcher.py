"""Runs the list of processes without the `ros2` tool."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from adp_control.arguments import PACKAGE, Arguments, Process, processes

_PATIENCE = 20.0
"""Seconds that a process gets to end, before it is killed."""
_PARENT = "ADP_PARENT_PID"
_SET_PARENT_DEATH_SIGNAL = 1


def outlive_terminal(arguments: Arguments) -> None:
    """Without ROS, a lost SSH connection must end neither this process nor those it starts."""
    if not arguments.ros:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)


def on_stop_signal(stop: Callable[[], None], arguments: Arguments) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if arguments.ros or number != signal.SIGHUP:
            signal.signal(number, lambda *_: stop())


def start(executable: str, arguments: list[str], **options: Any) -> subprocess.Popen:
    """Start a process that is asked to end when this one does, even if this one is killed."""
    return subprocess.Popen(
        [sys.executable, "-m", PACKAGE, executable, *arguments],
        env=os.environ | {_PARENT: str(os.getpid())},
        **options,
    )


def end_with_parent() -> None:
    """For a process that `start` may have started: have the kernel tell it of its parent's end."""
    if parent := os.environ.pop(_PARENT, None):
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGTERM))
        if os.getppid() != int(parent):
            raise SystemExit(0)


def start_node(process: Process, **options: Any) -> subprocess.Popen:
    return start(process.executable, ["--ros-args", *process.ros_arguments], **options)


def stop(child: subprocess.Popen) -> None:
    child.terminate()
    child.send_signal(signal.SIGCONT)
    try:
        child.wait(_PATIENCE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def launch(arguments: Arguments) -> int:
    """Run until a process ends or a signal comes. The exit status is that of the first failure."""
    signals: list[bool] = []
    outlive_terminal(arguments)
    on_stop_signal(lambda: signals.append(True), arguments)
    children: list[subprocess.Popen] = []
    try:
        children += map(start_node, processes(arguments))
        while not signals and all(child.poll() is None for child in children):
            time.sleep(0.05)
        first = [child for child in children if child.poll() is not None]
    finally:
        # The node goes first, while the simulated robot can still show that it damps.
        for child in children:
            stop(child)
    statuses = [child.returncode for child in first + children]
    if signals:
        # Whoever a signal reaches before it is ready for one has done nothing wrong.
        statuses = [status for status in statuses if status > 0]
    return next((status if status > 0 else 128 - status for status in statuses if status), 0)
