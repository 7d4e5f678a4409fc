"""The kinds of push that the benchmark and the viewer give."""

from dataclasses import dataclass
from typing import Literal

from adp_core.state import STILL, Velocity
from adp_sim.push import DIRECTIONS, MAX_DV, REFERENCE_MASS, Push, PushPoint

KindName = Literal["velocity", "chest", "shoulder", "lean", "shin"]
_EIGHT_WAYS = tuple(map(float, range(0, 360, 45)))


@dataclass(frozen=True)
class PushKind:
    unit: Literal["m/s", "N s", "N"]
    """Of a push's size."""
    grid: tuple[float, float]
    """The first size and the step of the grid on which J80 lies."""
    duration: float
    """Seconds of force. 0 adds a velocity to the whole robot."""
    watch: float
    """Seconds for which a trial goes on from the start of the push."""
    points: tuple[PushPoint, ...] = ("chest",)
    """Trials take turns at these."""
    directions: tuple[float, ...] = _EIGHT_WAYS
    """Degrees."""
    command: Velocity = (0.5, 0.0, 0.0)

    def impulse(self, size: float) -> float:
        """N s."""
        return size * {"m/s": REFERENCE_MASS, "N s": 1.0, "N": self.duration}[self.unit]

    def dv(self, size: float) -> float:
        """m/s that the impulse would give to the reference mass."""
        return size if self.unit == "m/s" else self.impulse(size) / REFERENCE_MASS

    @property
    def sizes(self) -> list[float]:
        """The whole grid."""
        first, step = self.grid
        return [first + n * step for n in range(int((MAX_DV / self.dv(1.0) - first) / step))]

    def push(self, size: float, direction: float, turn: int) -> Push:
        if not self.duration:
            return Push(direction=direction, dv=self.dv(size))
        force, at = self.impulse(size) / self.duration, self.points[turn % len(self.points)]
        return Push(direction=direction, force=force, duration=self.duration, at=at)


KINDS: dict[KindName, PushKind] = {
    "velocity": PushKind("m/s", (1.0, 0.5), 0.0, 10.0, directions=tuple(DIRECTIONS.values())),
    "chest": PushKind("N s", (20.0, 10.0), 0.2, 6.0),
    "shoulder": PushKind("N s", (20.0, 10.0), 0.2, 6.0, ("left_shoulder", "right_shoulder")),
    "lean": PushKind("N", (20.0, 20.0), 4.0, 10.0, command=STILL),
    "shin": PushKind("N s", (5.0, 5.0), 0.1, 6.0, ("left_shin", "right_shin")),
}
