"""Plays a scenario's events on a simulated robot."""

from collections import deque
from collections.abc import Callable

from adp_core.state import STILL, Mode, Request, Velocity
from adp_experiments.restart import MAX_RESTART_TIME, Requests, fell_into_ropes, restart
from adp_experiments.scenario import Cue, Scenario
from adp_recording.messages import ASSISTED
from adp_sim.gantry import GantryAction
from adp_sim.robot import SimRobot

MARK_LEAD = 0.5
"""Seconds by which a label comes ahead of a push that has the same time in the scenario."""


class Player:
    """Plays the world's part of a scenario on `robot`, and hands over the operator's part.

    The scenario begins now. `mark` gets each label for the log. `walking` is for a robot that
    begins in walk.
    """

    def __init__(
        self,
        scenario: Scenario,
        robot: SimRobot,
        mark: Callable[[str], None],
        walking: bool = False,
    ) -> None:
        self._robot, self._mark, self._may_restart = robot, mark, scenario.after_fall == "restart"
        self._cues, self._marks = deque(scenario.events), deque(_timed_marks(scenario.events))
        self._requests: deque[Request] = deque()
        self._velocity: Velocity | None = None
        self._walking, self._mode = walking, Mode.PASSIVE
        self._ropes: GantryAction = "slacken"
        self._restart: Requests | None = None
        self._start = self._paused_at = robot.time

    @property
    def time(self) -> float:
        """Seconds into the scenario. They stand still while the robot is restarted."""
        return (self._paused_at if self.restarting else self._robot.time) - self._start

    @property
    def restarting(self) -> bool:
        return self._restart is not None

    @property
    def gave_up(self) -> bool:
        """Whether a restart has taken so long that it will not succeed."""
        return self.restarting and self._robot.time - self._paused_at > MAX_RESTART_TIME

    def due(self, mode: Mode, alarm: bool) -> tuple[Request | None, Velocity | None]:
        """Call once in each control period. Returns a new request, and the velocity in force.

        `mode` is the controller's, and `alarm` says whether a guard has damped or halted it.
        Requests that are due together come one in each call.
        """
        robot, self._mode = self._robot, mode
        watching = self._may_restart and self._walking and not self.restarting
        if watching and (alarm or robot.fall() or fell_into_ropes(robot, mode)):
            self._paused_at = robot.time
            self._restart = restart(robot, lambda: self._mode, self._ropes)
        if self._restart is not None:
            for request in self._restart:
                return request, STILL
            self._restart, self._start = None, self._start + robot.time - self._paused_at
        now = self.time + 1e-9
        while self._marks and self._marks[0][0] <= now:
            self._mark(self._marks.popleft()[1])
        while self._cues and self._cues[0].at <= now:
            self._play(self._cues.popleft())
        return self._requests.popleft() if self._requests else None, self._velocity

    def _play(self, cue: Cue) -> None:
        if cue.gantry:
            self._robot.gantry.do(cue.gantry)
        if cue.gantry in ("slacken", "release"):
            self._ropes = cue.gantry
        if cue.push:
            self._robot.push(cue.push)
        if cue.request:
            self._requests.append(Request(cue.request))
            self._walking = cue.request == "walk"
        self._velocity = cue.velocity or self._velocity


def _timed_marks(cues: tuple[Cue, ...]) -> list[tuple[float, str]]:
    """A log's reader estimates when a push began, so a label must be clearly ahead of its push."""
    pushes, marks = [cue.at for cue in cues if cue.push], []
    for cue in cues:
        if cue.mark is None:
            continue
        time = cue.at
        if cue.at in pushes and not cue.mark.casefold().startswith(ASSISTED):
            halfway = [(earlier + cue.at) / 2 for earlier in pushes if earlier < cue.at]
            time = max([cue.at - MARK_LEAD, *halfway])
        marks.append((time, cue.mark))
    return sorted(marks, key=lambda mark: mark[0])
