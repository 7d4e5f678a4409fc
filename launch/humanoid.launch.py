"""Starts the control node and, unless `robot:=real`, the simulated G1.

`ros2` runs in the system's Python, and ADP in the `python3` that is active, usually that of a
virtual environment. So this file imports nothing of ADP's.
"""

import json
import subprocess
import sys
from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

PACKAGE = "adp_control"


def _plan(given):
    command = ["python3", "-m", f"{PACKAGE}.launch_plan", json.dumps(given)]
    answer = subprocess.run(command, capture_output=True, text=True)
    if "ModuleNotFoundError" in answer.stderr:
        raise RuntimeError("python3 has no ADP. Run: source ADP_CHECKOUT/.venv/bin/activate")
    if answer.returncode:
        raise RuntimeError(answer.stderr.strip())
    return json.loads(answer.stdout)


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


def _nodes(context, names):
    # `ros2 launch` ignores a mistyped name, which would put the default policy on a robot. Another
    # launch file that includes this one has names of its own.
    if any(Path(word).name == Path(__file__).name for word in sys.argv):
        names = [*names, *(word.partition(":=")[0] for word in context.argv)]
    plan = _plan({name: context.launch_configurations[name] for name in names})
    # They come first, so that a missing package stops the launch before anything has the robot.
    # Closing one of them later ends nothing else.
    displays = [Node(**keywords) for keywords in plan["displays"]]
    return displays + [
        Node(
            package=PACKAGE,
            exec_name=process["executable"],
            output="screen",
            output_format="{line}",
            on_exit=_end_run,
            **process,
        )
        for process in plan["processes"]
    ]


def generate_launch_description():
    arguments = _plan({})["arguments"]
    start = OpaqueFunction(function=_nodes, args=[[argument["name"] for argument in arguments]])
    return LaunchDescription([*(DeclareLaunchArgument(**each) for each in arguments), start])
