"""What holds for every robot. Units are SI, and frames have x forward, y left and z up."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

CONTROL_PERIOD = 0.02
"""Seconds between two steps of a policy."""
GRAVITY = 9.81
"""m/s^2."""
