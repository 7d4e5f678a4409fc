"""Answers the launch file, which may run in another Python: `python -m adp_control.launch_plan`."""

import dataclasses
import json
import sys

from adp_control.arguments import Arguments, processes
from adp_core.errors import exit_status


def main(given: str) -> int:
    """Print, as JSON, all launch arguments and the processes for those in the JSON `given`."""
    plan = {
        "arguments": [
            {
                "name": name,
                "default_value": Arguments.default_text(name),
                "description": field.description,
            }
            for name, field in Arguments.model_fields.items()
        ],
        "processes": [dataclasses.asdict(p) for p in processes(Arguments.parse(json.loads(given)))],
    }
    print(json.dumps(plan))
    return 0


if __name__ == "__main__":
    raise SystemExit(exit_status(lambda: main(sys.argv[1]), "adp:"))
