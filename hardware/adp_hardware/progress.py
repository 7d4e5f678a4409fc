"""What the node tells a simulated robot, so that it can wait for the node."""

import json
from dataclasses import astuple, dataclass
from typing import NamedTuple

from unitree_sdk2py.idl.std_msgs.msg.dds_ import String_

from adp_core.state import Event, Mode, Velocity

PROGRESS_TOPIC = "rt/adp/progress"


class Timing(NamedTuple):
    """Of one control step, in seconds."""

    now: float
    age: float
    """From the writing of the state to its taking, if one clock serves both ends."""
    latency: float
    """From taking the state to having sent the command."""


@dataclass(frozen=True)
class Progress:
    steps: int
    """Control steps so far."""
    next_tick: int
    """The robot's tick at which the next one is due."""
    command_crc: str | None
    """The end of the last step's command packet, in hex. None if it wrote none."""
    mode: Mode
    velocity: Velocity
    """The command that the policy is following."""
    events: tuple[Event, ...]
    """Those of the last step."""
    heard: Velocity | None
    """The latest `cmd_vel`, unless it is getting old."""
    request_waiting: bool
    timing: Timing

    def encode(self) -> bytes:
        fields = {**vars(self), "mode": self.mode.value, "events": list(map(astuple, self.events))}
        return String_(json.dumps(fields)).serialize()

    @classmethod
    def decode(cls, packet: bytes) -> "Progress":
        fields = json.loads(String_.deserialize(packet).data)
        fields.update(
            mode=Mode(fields["mode"]),
            velocity=tuple(fields["velocity"]),
            events=tuple(Event(*event) for event in fields["events"]),
            timing=Timing(*fields["timing"]),
            heard=fields["heard"] and tuple(fields["heard"]),
        )
        return cls(**fields)
