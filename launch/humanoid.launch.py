"""Starts the control node and, unless `robot:=real`, the simulated G1."""

import shlex
import sys

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from adp_control.arguments import PACKAGE, Arguments, processes


def _fail(_context, reason):
    # An exception is the only way to give `ros2 launch` a non-zero exit status.
    raise RuntimeError(reason)


def _end_run(event, context):
    if context.is_shutdown:
        return None
    if event.returncode:
        reason = f"{event.process_name} ended with status {event.returncode}"
        return [OpaqueFunction(function=_fail, args=[reason])]
    return [Shutdown(reason=f"{event.process_name} has ended")]


def _nodes(context):
    given = context.launch_configurations
    arguments = Arguments.parse({name: given[name] for name in Arguments.model_fields})
    return [
        Node(
            package=PACKAGE,
            executable=process.executable,
            exec_name=process.executable,
            ros_arguments=process.ros_arguments,
            # This Python has just imported the package, so it can run it.
            prefix=shlex.quote(sys.executable),
            output="screen",
            output_format="{line}",
            on_exit=_end_run,
        )
        for process in processes(arguments)
    ]


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(
            name, default_value=Arguments.default_text(name), description=field.description
        )
        for name, field in Arguments.model_fields.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes)])
