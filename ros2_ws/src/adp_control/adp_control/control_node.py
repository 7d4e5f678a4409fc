"""The control node. It cannot tell the bridge from a robot: both speak the vendor's protocol."""

import functools
import sys

from adp_control import session
from adp_control.arguments import Arguments, given_flags, wants_ros
from adp_control.telemetry import on_own_thread
from adp_core.control_settings import ControlSettings, load_control_settings
from adp_core.errors import AdpError


def main() -> int:
    return _with_ros() if wants_ros(sys.argv) else _without_ros()


def _without_ros() -> int:
    arguments = Arguments.parse(given_flags(sys.argv))
    settings = load_control_settings(arguments.config or None, arguments.robot == "real")
    session.run(arguments, settings, lambda telemetry, *_: on_own_thread(telemetry))
    return 0


def _with_ros() -> int:
    from rclpy.node import Node

    from adp_control import interface, ros

    def configure(on_network: bool = False) -> tuple[Node, Arguments, ControlSettings]:
        node = ros.open_node(session.NAME, on_network=on_network)
        arguments = ros.declare_arguments(node)
        if not arguments.ros:
            raise AdpError("ROS has started already. Give ros:=false as a launch argument")
        real, path = arguments.robot == "real", arguments.config or None
        overrides = ros.declare_settings(node, load_control_settings(path, real))
        settings = load_control_settings(path, real, overrides)
        if real and settings.ros_on_network and not on_network:
            # Parameters can be read only once ROS runs, and its reach is fixed when it starts.
            ros.close_node(node)
            return configure(on_network=True)
        return node, arguments, settings

    node, arguments, settings = configure()
    try:
        session.run(arguments, settings, functools.partial(interface.serving, node, arguments))
    finally:
        ros.close_node(node)
    return 0
