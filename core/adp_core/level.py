"""An IMU that is not level makes a policy walk off at a zero command. Finds that, and trims it."""

import dataclasses
import math
from collections.abc import Iterable, Sequence

import numpy as np

from adp_core import frames, legs
from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.control_settings import ControlSettings, ImuTrim
from adp_core.state import RobotState

_REST_MOTION, _REST_TIME = 0.06, 0.5
"""At rest, no leg joint moves this far (rad). The soles are read over this time (s)."""
_SETTLED = 2.0
"""Seconds of rest after which a motion is taken for a push. A robot that creeps pauses less."""
_WALKED_OFF = 0.35
"""m. A robot that settles on a slope moves less."""
_LEAST_SOLES = 8
_STOPPING_TIME = 3.0
"""Seconds that a robot may go on stepping after a command or a push."""


def trimmed(state: RobotState, trim: ImuTrim) -> RobotState:
    if not (trim.roll or trim.pitch):
        return state
    a, b = -math.radians(trim.roll) / 2, -math.radians(trim.pitch) / 2
    w, x, y, z = state.quaternion.tolist()
    turned = [w - x * a - y * b, x + w * a - z * b, y + w * b + z * a, z + x * b - y * a]
    return dataclasses.replace(state, quaternion=np.array(turned) / math.hypot(1, a, b))


def trim_advice(
    build: Build, states: Iterable[RobotState], settings: ControlSettings
) -> str | None:
    """What to tell the operator, if the IMU disagrees with the soles that lay flat in `states`."""
    verticals = [
        legs.feet(build, frames.up_vector(state.quaternion), state.joint_pos)[side].up
        for state in states
        for side in legs.flat_feet(build, state)
    ]
    if len(verticals) < _LEAST_SOLES:
        return None
    x, y, _ = np.degrees(np.median(verticals, axis=0))
    if (error := math.hypot(x, y)) <= settings.limits.level_error:
        return None
    trim = settings.imu_trim
    return (
        f"the IMU is {error:.0f} degrees off the soles. If the floor is level, set imu_trim: "
        f"{{roll: {trim.roll + y:.1f}, pitch: {trim.pitch - x:.1f}}}"
    )


class CreepWatch:
    """Follows the feet of a robot that is asked to rest."""

    def __init__(self) -> None:
        self._pose: Array | None = None
        self._moved_at = self._excused_until = -math.inf
        self._feet: list[legs.Foot] = []
        self._travel = np.zeros(2)
        self.at_rest: list[RobotState] = []
        """The states of when it last stood still. Soles that step are no measure of the floor."""

    def walked_off(
        self, build: Build, states: Sequence[RobotState], commanded: bool, now: float
    ) -> bool:
        """Call in each step of balancing. True once for each `_WALKED_OFF` that it goes."""
        state, pose = states[-1], states[-1].joint_pos[build.legs]
        if self._pose is None or now - self._moved_at >= _SETTLED:
            self.at_rest = list(states)[-round(_REST_TIME / CONTROL_PERIOD) :]
        if self._pose is None or np.abs(pose - self._pose).max() >= _REST_MOTION:
            self._pose, self._moved_at = pose, now
        if commanded or now - self._moved_at >= _SETTLED:
            self._excused_until, self._feet = now + _STOPPING_TIME, []
        if now <= self._excused_until:
            return False
        before = self._feet
        self._feet = feet = legs.feet(build, frames.up_vector(state.quaternion), state.joint_pos)
        if not before or math.hypot(*self._travel) > _WALKED_OFF:
            self._travel = np.zeros(2)
        else:
            lower = feet.index(max(feet))
            self._travel += np.subtract(before[lower].offset, feet[lower].offset)
        return math.hypot(*self._travel) > _WALKED_OFF
