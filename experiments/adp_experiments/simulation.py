"""The loop that steps a controller against the simulated robot, in one process."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from adp_core.constants import CONTROL_PERIOD
from adp_core.control_settings import ControlSettings
from adp_core.controller import Controller
from adp_core.policy import Policy
from adp_core.state import Inputs, MotorCommand
from adp_sim.conditions import Conditions
from adp_sim.robot import SimRobot
from adp_sim.world import PHYSICS_STEP, STEPS_PER_CONTROL


class ClosedLoop(ABC):
    def __init__(self, robot: SimRobot) -> None:
        self.robot = robot
        self.command: MotorCommand | None = None
        self._until_control = 0

    @abstractmethod
    def control(self) -> MotorCommand | None:
        """The command for the control period that begins now."""

    def run(self, seconds: float, stride: int = STEPS_PER_CONTROL) -> Iterator[None]:
        """Simulate `seconds`, yielding after each `stride` physics steps and each control period.

        A run may end within a control period, and the next one goes on from there.
        """
        left = round(seconds / PHYSICS_STEP)
        while left > 0:
            if not self._until_control:
                self.command, self._until_control = self.control(), STEPS_PER_CONTROL
            steps = min(left, stride, self._until_control)
            self.robot.step(self.command, steps)
            left -= steps
            self._until_control -= steps
            yield


class Simulation(ClosedLoop):
    """The real controller on a new robot, which starts in walk or, if `hanging`, in passive."""

    def __init__(
        self,
        policy: Policy,
        conditions: Conditions,
        settings: ControlSettings | None = None,
        seed: int | Sequence[int] = 0,
        hanging: bool = False,
    ) -> None:
        super().__init__(SimRobot(conditions, seed=seed, pose=policy.default_pose, hanging=hanging))
        self.controller, self.state = Controller(policy, settings), self.robot.sense()
        self.inputs = Inputs()
        """What the operator gives to the next control step."""
        if not hanging:
            self.controller.start_walking(self.state, -CONTROL_PERIOD)

    def control(self) -> MotorCommand | None:
        self.state = self.robot.sense()
        return self.controller.step(self.state, self.inputs, self.robot.time)
