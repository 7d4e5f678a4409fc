"""Judges a run of a scenario by the simulator's ground truth."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from adp_core.constants import CONTROL_PERIOD
from adp_core.state import STILL, Mode, Velocity
from adp_experiments.checks import CheckResult, at_most
from adp_experiments.evaluation.motion import Track
from adp_experiments.measures import RECOVERY_WINDOW
from adp_experiments.restart import fell_into_ropes
from adp_experiments.scenario import TIME_TO_JUDGE_PUSH, Cue, Scenario
from adp_sim.push import Push
from adp_sim.robot import SimRobot

_MODE_AFTER = {"stand": Mode.STAND, "walk": Mode.WALK, "damp": Mode.DAMP, "reset": Mode.PASSIVE}
_AFTER_FAILURE = 1.0
"""Seconds that a run goes on after a fall or a trip, so that a video shows it."""
_LEAST_MEAN = 1.0
"""Seconds of walking that a mean velocity needs."""
_HELPING_TENSION = 20.0
"""N."""
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Verdict:
    passed: bool
    checks: list[CheckResult]


class Judge:
    """Call `observe` after each step of the robot, at least once in a control period."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._track = Track()
        self._time, self._next_sample = 0.0, 0.0
        self._modes: list[tuple[float, Mode]] = [(0.0, Mode.PASSIVE)]
        self._refusals: list[tuple[float, str]] = []
        self._helped: list[float] = []
        self._restarts: set[float] = set()
        self._fall: str | None = None
        self._trip: str | None = None
        self._end = scenario.duration

    def observe(self, time: float, robot: SimRobot, mode: Mode, trip: str | None = None) -> None:
        """`time` is seconds into the scenario. `trip` is the reason of a guard that has acted."""
        self._time = time
        if mode is not self._modes[-1][1]:
            self._modes.append((time, mode))
        if time >= self._next_sample - _ROUNDING:
            self._next_sample += CONTROL_PERIOD
            self._track.add(time, robot)
            if robot.gantry.tension > _HELPING_TENSION:
                self._helped.append(time)
            if not self._fall and fell_into_ropes(robot, mode):
                self._fall = f"into the ropes at {time:.2f} s"
        if not self._fall and (fall := robot.fall()):
            self._fall = f"by {fall} at {time:.2f} s"
        if not self._trip and trip:
            self._trip = f"{trip} at {time:.2f} s"
        if (self._fall or self._trip) and self._scenario.after_fall == "stop":
            self._end = min(self._end, time + _AFTER_FAILURE)

    def refused(self, reason: str) -> None:
        """Note why the controller has just refused a request, for the verdict to tell."""
        self._refusals.append((self._time, reason))

    def restarting(self) -> None:
        """Call in place of `observe` while the robot is set up again, and the scenario waits."""
        self._restarts.add(self._time)

    @property
    def finished(self) -> bool:
        return self._time >= self._end - _ROUNDING

    def verdict(self) -> Verdict:
        """A run that was cut short fails."""
        duration = self._scenario.duration
        whole = self._time >= duration - _ROUNDING
        checks = [
            *self._check_cues(),
            CheckResult("fall", not self._fall, self._fall or "none", "none"),
            CheckResult("guard tripped", not self._trip, self._trip or "none", "none"),
            CheckResult("run time", whole, f"{self._time:.1f} s", f"{duration:g} s", self._time),
        ]
        if self._restarts:
            times = ", ".join(f"{time:.1f}" for time in sorted(self._restarts))
            count = len(self._restarts)
            checks.append(CheckResult("restarts", False, f"{count}, at {times} s", "none", count))
        return Verdict(all(check.passed for check in checks), checks)

    def _check_cues(self) -> Iterator[CheckResult]:
        cues, velocity, walking = self._scenario.events, STILL, False
        duration = self._scenario.duration
        requests = [cue.at for cue in cues if cue.request] + [duration]
        changes = [c.at for c in cues if c.request or c.velocity or c.push or c.gantry == "hoist"]
        changes.append(duration)
        first_walk = next((cue.at for cue in cues if cue.request == "walk"), 0.0)
        for cue in cues:
            if cue.at > self._time:
                return
            velocity = cue.velocity or velocity
            end = changes[bisect.bisect_right(changes, cue.at)]
            if cue.request:
                walking = cue.request == "walk"
                yield self._check_request(cue, requests[bisect.bisect_right(requests, cue.at)])
            if cue.push:
                yield self._check_push(cue.push, cue.at, end, velocity if walking else STILL)
            elif cue.at < first_walk:
                continue
            elif cue.velocity or (cue.request == "walk" and velocity != STILL):
                yield from self._check_velocity(cue.at, end, velocity)

    def _check_request(self, cue: Cue, end: float) -> CheckResult:
        wanted = _MODE_AFTER[cue.request or ""]
        name = f"{cue.at:g} s: {cue.request}"
        mode = [mode for time, mode in self._modes if time <= cue.at][-1]
        later = [mode for time, mode in self._modes if cue.at < time <= end + _ROUNDING]
        if wanted in (mode, *later):
            return CheckResult(name, True, f"mode {wanted.value}", f"mode {wanted.value}")
        refusals = [text for time, text in self._refusals if cue.at - _ROUNDING <= time < end]
        measured = f"refused: {refusals[0]}" if refusals else f"mode {[mode, *later][-1].value}"
        return CheckResult(name, False, measured, f"mode {wanted.value}")

    def _check_push(self, push: Push, start: float, end: float, velocity: Velocity) -> CheckResult:
        name, limit = (
            f"{start:g} s: recovery from {push}",
            self._scenario.criteria.max_recovery_time,
        )
        # Pushes in quick succession are judged over the time that the last of them leaves.
        while end - start < TIME_TO_JUDGE_PUSH + push.duration and end < self._scenario.duration:
            later = [c.at for c in self._scenario.events if c.at > end]
            end = later[0] if later else self._scenario.duration
        if why := self._interruption(start, end):
            return at_most(name, None, limit, "s", why)
        if any(start <= time <= end for time in self._helped):
            return at_most(name, None, limit, "s", "the rope helped")
        motion = self._track.between(start - _ROUNDING, end + _ROUNDING)
        seconds = motion.recovery_time(velocity)
        if seconds > end - start - RECOVERY_WINDOW / 2:
            return at_most(name, None, limit, "s", f"not recovered by {end:g} s")
        return at_most(name, seconds, limit, "s")

    def _interruption(self, start: float, end: float) -> str | None:
        if any(start + _ROUNDING < time <= end + _ROUNDING for time in self._restarts):
            return "the robot was restarted"
        return "the run ended" if self._time < end - _ROUNDING else None

    def _check_velocity(
        self, start: float, end: float, velocity: Velocity
    ) -> Iterator[CheckResult]:
        criteria = self._scenario.criteria
        if end - start - criteria.settling_time < _LEAST_MEAN - _ROUNDING:
            return
        name = f"{start:g} s: command {', '.join(f'{value:g}' for value in velocity)}"
        if why := self._interruption(start, end):
            yield at_most(name, None, criteria.max_velocity_error, "m/s", why)
            return
        planar, yaw = self._track.between(start + criteria.settling_time, end).error_of_mean(
            velocity
        )
        yield at_most(f"{name}: velocity error", planar, criteria.max_velocity_error, "m/s")
        yield at_most(f"{name}: yaw rate error", yaw, criteria.max_yaw_rate_error, "rad/s")
