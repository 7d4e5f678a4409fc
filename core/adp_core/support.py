"""What carries the robot: its legs or the rope. A hidden load is evidence of neither."""

import itertools
from collections import deque
from typing import TypeVar

import numpy as np

from adp_core import frames, legs
from adp_core.build import BALANCING_JOINTS, Build
from adp_core.constants import CONTROL_PERIOD, GRAVITY, Array
from adp_core.control_settings import Limits
from adp_core.state import RobotState

_RECENT = round(0.2 / CONTROL_PERIOD)
"""Steps that show a change of support: longer than an impact, and over before a policy kicks."""
_ON_ROPE = 0.45
"""Share of the weight on the legs under which the rope is taut, and the robot cannot topple."""
_NOT_FALLING = 0.8
"""Share of gravity that the accelerometer feels on a rope. In a flight it feels none."""
_STILL = 0.15
"""rad that the joints of hanging legs may move within the window."""
_VIOLENT = 5.0
"""rad/s of the pelvis. A walk stays under half of this, and a hard recovery reaches twice it."""
_FOLDED = 0.06
"""m by which a ramp may lower the feet. More could lift the robot off its rope."""

_T = TypeVar("_T")


class Support:
    """Watches the states of the last `limits.load_window` seconds.

    On the floor the mean load is about 1, however the robot runs or hops. In the air it is about 0,
    however the legs kick.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        steps = round(limits.load_window / CONTROL_PERIOD)
        self.states: deque[RobotState] = deque(maxlen=steps)
        self._loads = deque([0.0] * steps, maxlen=steps)
        self._straight = deque([False] * steps, maxlen=steps)
        self._light_steps = 0

    def add(self, build: Build, state: RobotState, balancing: bool) -> None:
        shown = [load for load in legs.leg_loads(build, state) if load is not None]
        load, straight = sum(shown), len(shown) < 2
        self._light_steps = self._light_steps + 1 if load < _ON_ROPE and not straight else 0
        self.states.append(state)
        if shown or not balancing:
            self._loads.append(load)
            self._straight.append(straight)

    def assume_standing(self) -> None:
        self._loads.extend([1.0] * len(self._loads))

    @property
    def mean_load(self) -> float:
        return sum(self._loads) / len(self._loads)

    @property
    def recent_load(self) -> float:
        return sum(_recent(self._loads)) / _RECENT

    @property
    def hidden_load(self) -> float:
        """What `mean_load` lacks if each knee that was straight carried the whole weight."""
        return sum(self._straight) / len(self._straight)

    @property
    def violent(self) -> bool:
        """Whether the robot has just moved as in a hard recovery.

        Its legs then swing so hard, and press so hard on their stops, that torques tell no load.
        """
        return any(state.gyro @ state.gyro > _VIOLENT**2 for state in self.states)

    @property
    def on_rope(self) -> bool:
        """Whether something holds the robot up, and it is not its legs."""
        if self._light_steps < _RECENT:
            return False
        felt = [s.accelerometer @ frames.up_vector(s.quaternion) for s in _recent(self.states)]
        return float(sum(felt)) / _RECENT > _NOT_FALLING * GRAVITY

    def why_not_release(self, build: Build) -> str | None:
        """Why the robot could drop if its motors let go. One that is limp already cannot."""
        if not self.states:
            return "the robot's sensors have given no usable reading"
        torques = np.array([state.joint_torque[build.slots] for state in self.states])
        torques = torques[:, build.joints_of(*BALANCING_JOINTS)]
        most = self._limits.limp_torque
        if all(np.abs(part.mean(axis=0)).max() < most for part in (torques, torques[-_RECENT:])):
            return None
        load = max(self.mean_load, self.recent_load)
        if load > self._limits.least_load:
            return f"the legs carry {load:.0%} of the weight: hoist the robot"
        angles = np.array([state.joint_pos[build.legs] for state in self.states])
        if self.hidden_load or not self.on_rope or np.ptp(angles, axis=0).max() > _STILL:
            return "the legs are not limp, and may carry the robot: hoist it, then press L2+B"
        return self._why_not_dangling(build, build.to_slots(build.pose))

    def why_not_ramp(self, build: Build, pose: Array) -> str | None:
        """Why stiff joints that move to `pose` (rad, motor slots) could topple the robot."""
        return self.why_not_release(build) or self._why_not_dangling(build, pose)

    def _why_not_dangling(self, build: Build, pose: Array) -> str | None:
        state = self.states[-1]
        now = legs.feet(build, frames.up_vector(state.quaternion), state.joint_pos)
        goal = legs.feet(build, (0.0, 0.0, 1.0), pose)
        # The floor is no higher than the lower foot.
        if (short := max(goal).depth - max(now).depth) > _FOLDED:
            return f"the legs are folded by {short * 100:.0f} cm: hoist the robot until they dangle"
        return None


def _recent(values: deque[_T]) -> list[_T]:
    return list(itertools.islice(reversed(values), _RECENT))
