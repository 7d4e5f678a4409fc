"""A simulation that plays a scenario, senses in every physics step, and can be recorded."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from adp_core import level
from adp_core.constants import CONTROL_PERIOD
from adp_core.control_settings import ControlSettings
from adp_core.odometry import Odometer, PelvisMotion
from adp_core.policy import Policy
from adp_core.state import ImuReadings, Inputs, MotorCommand
from adp_experiments.player import Player
from adp_experiments.scenario import Scenario
from adp_experiments.simulation import Simulation
from adp_recording.recorder import Recorder
from adp_sim.truth import TruthLog
from adp_sim.world import STEPS_PER_CONTROL


class ScenarioRun(Simulation):
    def __init__(
        self, policy: Policy, scenario: Scenario, settings: ControlSettings | None, hanging: bool
    ) -> None:
        super().__init__(policy, scenario.conditions, settings, scenario.seed, hanging)
        self.player = Player(scenario, self.robot, self._mark, walking=not hanging)
        self._recorder: Recorder | None = None
        self.odometer: Odometer | None = None
        self.motion: PelvisMotion | None = None
        """What the `odometer`, if there is one, made of the last control step."""
        self._recent = deque([self.state], STEPS_PER_CONTROL)

    def record(self, path: Path, for_viewers: bool = False) -> Recorder:
        """Record the run from its start to a new log. The caller closes the recorder.

        `for_viewers` adds the odometry and all else that the node logs for Foxglove.
        """
        self.odometer = Odometer() if for_viewers else None
        self._recorder = recorder = Recorder(path, self.controller, lossless=True)
        self._truth = TruthLog(recorder, self.robot)
        recorder.state(self.state)
        return recorder

    def due(self) -> Inputs:
        """Play the pushes and gantry actions that are due, and return the operator's part."""
        controller = self.controller
        return Inputs(*self.player.due(controller.mode, bool(controller.trip or controller.halt)))

    def _mark(self, label: str) -> None:
        if self._recorder:
            self._recorder.mark(label)

    def period(self, inputs: Inputs) -> Iterator[int]:
        """Simulate one control period. Yields the index of each physics step, after that step."""
        self.inputs = inputs
        for step, _ in enumerate(self.run(CONTROL_PERIOD, stride=1)):
            self.state = self.robot.sense()
            self._recent.append(self.state)
            if self._recorder:
                self._recorder.state(self.state)
            yield step

    def control(self) -> MotorCommand | None:
        given, began = (self.state, self.inputs, self.robot.time), time.perf_counter()
        command = self.controller.step(*given)
        if self._recorder:
            self._recorder.step(*given, command, time.perf_counter() - began)
            self._truth.add()
        if self.odometer:
            self._estimate(self.odometer)
        return command

    def _estimate(self, odometer: Odometer) -> None:
        build, trim = self.controller.build, self.controller.settings.imu_trim
        state = level.trimmed(self.state, trim)
        self.motion = odometer.update(build, state, ImuReadings.of(self._recent))
        if self._recorder and self.motion:
            self._recorder.view(build, state, self.motion)
