"""What counts as a fall and ends an episode. The recipe's `task.terminations` gives the limits."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from adp_sim.falls import FallLimits

TERMINATIONS: dict[str, Callable[[Any, float], Tensor]] = {
    "tilt": lambda m, limit: FallLimits(tilt=limit).too_tilted(-m.projected_gravity[2]),
    "height": lambda m, limit: FallLimits(height=limit).too_low(m.table.base_pos[2]),
    "contact": lambda m, limit: m.table.body_height < limit,
}
"""Functions of `Motion` and a limit."""
