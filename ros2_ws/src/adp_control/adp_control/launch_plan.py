"""Answers the launch file, which may run in another Python: `python -m adp_control.launch_plan`."""

import dataclasses
import json
import sys

from adp_control.arguments import Arguments, processes
from adp_core.description import with_meshes
from adp_core.errors import exit_status
from adp_core.settings import CONFIG_DIR


def main(given: str) -> int:
    """Print, as JSON, all launch arguments and the processes for those in the JSON `given`."""
    arguments = Arguments.parse(json.loads(given))
    plan = {
        "arguments": [
            {
                "name": name,
                "default_value": Arguments.default_text(name),
                "description": field.description,
            }
            for name, field in Arguments.model_fields.items()
        ],
        "processes": [dataclasses.asdict(p) for p in processes(arguments)],
        "displays": _displays(arguments) if arguments.displays else [],
    }
    print(json.dumps(plan))
    return 0


def _displays(arguments: Arguments) -> list[dict]:
    """ROS's own programs, as keywords for launch_ros's `Node`."""
    from adp_control.simulated import simulated

    description = {"robot_description": with_meshes(simulated(arguments)[1].build)}
    programs: dict[str, dict] = {"robot_state_publisher": {"parameters": [description]}}
    if arguments.rviz:
        programs["rviz2"] = {"arguments": ["-d", str(CONFIG_DIR / "g1.rviz")]}
    return [
        {"package": name, "executable": name, "namespace": arguments.namespace, **keywords}
        for name, keywords in programs.items()
    ]


if __name__ == "__main__":
    raise SystemExit(exit_status(lambda: main(sys.argv[1]), "adp:"))
