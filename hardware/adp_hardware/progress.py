"""What the node tells a simulated robot, so that it can wait for the node."""

import json
from dataclasses import astuple, dataclass
from typing import NamedTuple

from unitree_sdk2py.idl.std_msgs.msg.dds_ import String_

from adp_core.state import Event, Mode, Velocity

PROGRESS_TOPIC = "rt/adp/progress"


class Departure(NamedTuple):
    """Of one command."""

    time: float
    """Seconds, on the monotonic clock."""
    age: float
    """Seconds since the robot wrote the state that the command answers."""


@dataclass(frozen=True)
class Progress:
    steps: int
    """Control steps so far."""
    next_tick: int
    """The robot's tick at which the next one is due."""
    command_crc: str | None
    """The end of the last step's command packet, in hex. None if it wrote none."""
    mode: Mode
    events: tuple[Event, ...]
    """Those of the last step."""
    alarm: Event | None
    """The trip or else the warning in force."""
    marks: int
    """Labels that the simulation has had put in the log so far."""
    heard: Velocity | None
    """The latest `cmd_vel`, unless it is getting old."""
    request_waiting: bool
    departure: Departure | None

    def encode(self) -> bytes:
        fields = {**vars(self), "mode": self.mode.value, "events": list(map(astuple, self.events))}
        fields["alarm"] = self.alarm and astuple(self.alarm)
        return String_(json.dumps(fields)).serialize()

    @classmethod
    def decode(cls, packet: bytes) -> "Progress":
        fields = json.loads(String_.deserialize(packet).data)
        fields.update(
            mode=Mode(fields["mode"]),
            events=tuple(Event(*event) for event in fields["events"]),
            alarm=fields["alarm"] and Event(*fields["alarm"]),
            departure=fields["departure"] and Departure(*fields["departure"]),
            heard=fields["heard"] and tuple(fields["heard"]),
        )
        return cls(**fields)
