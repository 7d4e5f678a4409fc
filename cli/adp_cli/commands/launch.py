"""Start the control node and the simulated G1, or the node alone on a real one.

The same processes as `ros2 launch adp_control humanoid.launch.py`, without the ros2 tool. With a
scenario, the exit status is its verdict.
"""

import argparse
import importlib.util
import textwrap

from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="name:=value",
        help="set a launch argument; --show-args lists them",
    )
    parser.add_argument("-s", "--show-args", action="store_true", help="explain each argument")


def run(args: argparse.Namespace) -> int:
    from adp_control.arguments import Arguments
    from adp_control.launcher import launch

    if args.show_args:
        for name, field in Arguments.model_fields.items():
            print(f"{name}:={Arguments.default_text(name)}")
            print(textwrap.indent(textwrap.fill(field.description or "", 90), "    "))
        return 0
    given: dict[str, str] = {}
    for argument in args.arguments:
        name, separator, value = argument.partition(":=")
        if not separator:
            raise AdpError(f"'{argument}' is not of the form name:=value")
        if given.setdefault(name, value) != value:
            raise AdpError(f"{name}:= is given twice")
    arguments = Arguments.parse(given)
    if arguments.displays:
        raise AdpError("rviz:= and state_publisher:= start ROS's own programs: use ros2 launch")
    needs_ros = arguments.ros or arguments.robot == "sim"
    for module in ("unitree_sdk2py", "cyclonedds", *["rclpy"] * needs_ros):
        if importlib.util.find_spec(module) is None:
            raise ModuleNotFoundError(name=module)
    return launch(arguments)
