"""What both nodes need from ROS: a safe start, declared parameters, and a thread to spin on."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from adp_control.arguments import Arguments
from adp_core.errors import AdpError
from adp_core.settings import Settings

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For a subscriber: it fits any publisher, and never works through old messages."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MARKS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""For a scenario's labels, of which none may be lost while the two ends find each other."""

_UNSET = -1
"""The default of the parameter `domain`, which stands for that of the kind of robot."""
_REST_AFTER_ERROR = 0.005
"""Seconds, so that an error that keeps coming cannot keep a core busy."""


def open_node(name: str, *, on_network: bool = False) -> Node:
    """Start ROS, with discovery kept to this host unless `on_network`."""
    with _environment({} if on_network else _this_host_only()):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        return Node(name)


def close_node(node: Node) -> None:
    node.destroy_node()
    rclpy.shutdown()


def _this_host_only() -> dict[str, str]:
    return {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        # Humble knows only this name, and later releases warn about it.
        "ROS_LOCALHOST_ONLY": "1" if os.environ.get("ROS_DISTRO") == "humble" else "",
    }


@contextlib.contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def declare_arguments(node: Node) -> Arguments:
    given = {}
    for name, field in Arguments.model_fields.items():
        if name == "domain":
            given[name] = _declare(node, name, _UNSET, field, lowest=_UNSET)
        elif name != "namespace":
            given[name] = _declare(node, name, field.default, field)
    return Arguments.parse({name: value for name, value in given.items() if value != _UNSET})


def declare_settings(node: Node, settings: Settings, prefix: str = "") -> list[str]:
    """Show `settings` as parameters. Returns those that ROS overrides, as `key=value`."""
    overrides = []
    for name, field in type(settings).model_fields.items():
        value = getattr(settings, name)
        if isinstance(value, Settings):
            overrides += declare_settings(node, value, f"{prefix}{name}.")
        elif not isinstance(value, tuple):
            given = _declare(node, prefix + name, value, field)
            overrides += [f"{prefix}{name}={given}"] * (given != value)
    return overrides


def _declare(node: Node, name: str, default: Any, field: Any, lowest: int | None = None) -> Any:
    """Declare a parameter with the description and bounds of a pydantic field. None can change."""
    descriptor = ParameterDescriptor(description=field.description, read_only=True)
    bounds: Any = {
        kind: getattr(rule, kind)
        for rule in field.metadata
        for kind in ("ge", "gt", "le", "lt")
        if hasattr(rule, kind)
    }
    if bounds:
        low = bounds.get("ge", bounds.get("gt")) if lowest is None else lowest
        high = bounds.get("le", bounds.get("lt"))
        if isinstance(default, float):
            span = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [span]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    try:
        return node.declare_parameter(name, default, descriptor).value
    except ParameterException as error:
        raise AdpError(f"parameter {name}: {error}") from None


@contextlib.contextmanager
def spinning(node: Node, on_error: Callable[[Exception], None]) -> Iterator[None]:
    """Run the node's callbacks on a thread. One that throws does not stop the others."""
    executor, done = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            try:
                executor.spin_once(timeout_sec=1.0)
            except Exception as error:
                on_error(error)
                done.wait(_REST_AFTER_ERROR)

    thread = threading.Thread(target=spin, name="ros", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        executor.wake()
        thread.join()
