import numpy as np
import pytest

from adp_core import g1
from adp_core.constants import GRAVITY
from adp_core.slots import NUM_SLOTS
from adp_core.state import RobotState


@pytest.fixture(scope="session")
def state_at():
    """A state whose first joint tells its number, 2 ms after the one before."""

    def make(number, first_tick=0):
        pose = g1.STANDARD.pose.copy()
        pose[0] = number / 1024
        zeros = np.zeros(NUM_SLOTS)
        upright, gravity = np.array([1.0, 0, 0, 0]), np.array([0, 0, GRAVITY])
        tick = (first_tick + 2 * number) % 2**32
        return RobotState(number * 0.002, tick, upright, np.zeros(3), gravity, pose, zeros, zeros)

    return make
