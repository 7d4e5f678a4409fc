"""How quantities change when the robot is reflected from left to right."""

from collections.abc import Sequence
from dataclasses import dataclass

from adp_core.build import Build


@dataclass(frozen=True)
class Mirror:
    """Entry `i` of the reflected vector is `sign[i]` times entry `index[i]` of the original."""

    index: tuple[int, ...]
    sign: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.index)

    def __add__(self, other: "Mirror") -> "Mirror":
        """The mirror of two vectors laid end to end."""
        shifted = tuple(len(self) + i for i in other.index)
        return Mirror(self.index + shifted, self.sign + other.sign)

    def pair(self) -> "Mirror":
        """The mirror of a left and a right copy, laid end to end."""
        return Mirror(tuple(len(self) + i for i in self.index) + self.index, self.sign * 2)

    def select(self, entries: Sequence[int]) -> "Mirror":
        """The mirror of some `entries`, which must include each one's reflection."""
        index = tuple(entries.index(self.index[entry]) for entry in entries)
        return Mirror(index, tuple(self.sign[entry] for entry in entries))


def signs(*sign: float) -> Mirror:
    return Mirror(tuple(range(len(sign))), sign)


def driven_of(build: Build) -> list[int]:
    """The joints that a policy drives. The wrists hold their pose."""
    return [joint for joint in range(len(build.joints)) if joint not in build.joints_of("wrist")]


def driven_names(build: Build) -> list[str]:
    return [build.joint_names[joint] for joint in driven_of(build)]


def driven_joints(build: Build) -> Mirror:
    """The mirror of one value for each of those joints."""
    return Mirror(*(tuple(part.tolist()) for part in build.mirror)).select(driven_of(build))


SCALAR = signs(1)
VECTOR = signs(1, -1, 1)
ANGULAR = signs(-1, 1, -1)
"""Of an angular velocity, an angular momentum or a torque."""
COMMAND = signs(1, -1, -1)
