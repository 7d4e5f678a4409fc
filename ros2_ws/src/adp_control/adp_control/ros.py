"""What both nodes need from ROS: a safe start, declared parameters, and a thread to spin on."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from adp_control.arguments import Arguments
from adp_control.launcher import STOP_SIGNALS
from adp_core.errors import AdpError, missing_extra
from adp_core.settings import Settings

FAST_DDS = "rmw_fastrtps_cpp"
_UNSET = -1
"""The default of the parameter `domain`, which stands for that of the kind of robot."""


def run(main: Callable[[], int], name: str) -> int:
    """Run a node's `main`, and turn a refusal into a message."""
    try:
        return main()
    except (AdpError, OSError) as error:
        print(f"[{name}] {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(f"[{name}] {missing_extra(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        return 0
    return 2


def on_stop_signal(stop: Callable[[], None]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop())


def open_node(name: str, *, on_network: bool = False) -> Node:
    """Start ROS on Fast DDS, with discovery kept to this host unless `on_network`."""
    with _environment(_changes(on_network)):
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        return Node(name)


def close_node(node: Node) -> None:
    node.destroy_node()
    rclpy.shutdown()


def _changes(on_network: bool) -> dict[str, str]:
    changes = {}
    if "cyclonedds" in os.environ.get("RMW_IMPLEMENTATION", ""):
        # Two copies of Cyclone DDS, ROS's and the SDK's, can crash one process.
        if not _installed(FAST_DDS):
            raise AdpError(
                "ROS is set to Cyclone DDS, which can crash beside the robot's SDK, and Fast DDS "
                "is not installed. Run: sudo apt install ros-$ROS_DISTRO-rmw-fastrtps-cpp"
            )
        print(f"ROS is set to Cyclone DDS, which clashes with the SDK: this node uses {FAST_DDS}")
        changes["RMW_IMPLEMENTATION"] = FAST_DDS
    if not on_network:
        changes |= {"ROS_STATIC_PEERS": "", "ROS_DISCOVERY_SERVER": ""}
        changes["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        # Humble knows only this name, and later releases warn about it.
        changes["ROS_LOCALHOST_ONLY"] = "1" if os.environ.get("ROS_DISTRO") == "humble" else ""
    return changes


def _installed(rmw: str) -> bool:
    try:
        ctypes.CDLL(f"lib{rmw}.so")
    except OSError:
        return False
    return True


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
    bounds = {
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
def spinning(node: Node, on_failure: Callable[[], None]) -> Iterator[None]:
    """Run the node's callbacks on a thread. If one throws, so does the end of the block."""
    executor, done, errors = SingleThreadedExecutor(), threading.Event(), []
    executor.add_node(node)

    def spin() -> None:
        try:
            while not done.is_set():
                executor.spin_once(timeout_sec=1.0)
        except Exception as error:
            errors.append(error)
            on_failure()

    thread = threading.Thread(target=spin, name="ros", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        executor.wake()
        thread.join()
    if errors:
        raise errors[0]
