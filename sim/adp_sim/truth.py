"""Writes what only a simulation knows to a log, on topics that the estimator never reads."""

from adp_core.state import TICK_PERIOD, TICK_WRAP
from adp_recording import messages
from adp_recording.recorder import Recorder
from adp_sim.robot import AppliedPush, SimRobot


class TruthLog:
    def __init__(self, recorder: Recorder, robot: SimRobot) -> None:
        self._recorder, self._robot = recorder, robot
        self._push: AppliedPush | None = None

    def add(self) -> None:
        """Call once in each control period, after any push has been begun."""
        robot = self._robot
        self._recorder.message(
            messages.TRUTH_TOPIC,
            robot.time,
            tick=_tick(robot.time),
            position=robot.position,
            quaternion=robot.quaternion,
            com_velocity=robot.com_velocity,
            angular_momentum=robot.angular_momentum,
            foot_forces=robot.foot_forces.ravel(),
            rope_tension=robot.gantry.tension,
        )
        if (applied := robot.last_push) is not None and applied is not self._push:
            self._push, push = applied, applied.push
            self._recorder.message(
                messages.TRUE_PUSH_TOPIC,
                applied.start,
                tick=_tick(applied.start),
                direction=push.direction,
                impulse=push.dv * robot.model.body_subtreemass[0] + push.force * push.duration,
                duration=push.duration,
            )


def _tick(time: float) -> int:
    return round(time / TICK_PERIOD) % TICK_WRAP
