"""How late the robot's states arrive, by its own clock."""

import math

from adp_core.state import TICK_PERIOD, RobotState, ticks_between

_DRIFT = 3e-4
"""Seconds a second by which the robot's clock may fall behind ours. Real ones differ by 6e-5."""


class Lateness:
    """The two clocks share no origin, so this counts from the quickest state that has come."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._last: RobotState | None = None

    def add(self, state: RobotState) -> None:
        last, self._last = self._last, state
        if last is not None:
            ticked = ticks_between(last.tick, state.tick) * TICK_PERIOD
            lost = (state.time - last.time) * (1 - _DRIFT) - ticked
            # A tick that goes back is a robot that has been restarted.
            sound = ticked >= 0 and math.isfinite(lost)
            self.seconds = max(self.seconds + lost, 0.0) if sound else 0.0
