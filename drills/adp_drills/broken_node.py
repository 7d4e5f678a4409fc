"""The control node, with telemetry that throws on both threads once the robot walks."""

from collections.abc import Callable
from typing import Any

from adp_control import control_node
from adp_control.status import Status
from adp_core.state import Mode
from adp_recording.recorder import Recorder


def _break(owner: type, method: str, walks: Callable[..., bool]) -> None:
    sound = getattr(owner, method)

    def broken(*arguments: Any) -> Any:
        result = sound(*arguments)
        if walks(*arguments):
            raise RuntimeError(f"a drill has broken {owner.__name__}.{method}")
        return result

    setattr(owner, method, broken)


def main() -> int:
    _break(Status, "add", lambda _, step: step.mode is Mode.WALK)
    _break(Recorder, "step", lambda _, state, *__: state.remote and any(state.remote.sticks))
    return control_node.main()
