"""How quantities change when the robot is reflected from left to right."""

from collections.abc import Sequence
from dataclasses import dataclass

from adp_core import g1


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


def signs(*sign: float) -> Mirror:
    return Mirror(tuple(range(len(sign))), sign)


def joints(subset: Sequence[int]) -> Mirror:
    index = tuple(subset.index(g1.MIRROR_INDEX[joint]) for joint in subset)
    return Mirror(index, tuple(float(g1.MIRROR_SIGN[joint]) for joint in subset))


def joined(mirrors: Sequence[Mirror]) -> Mirror:
    return sum(mirrors, signs())


SCALAR = signs(1)
VECTOR = signs(1, -1, 1)
SPIN = signs(-1, 1, -1)
COMMAND = signs(1, -1, -1)
