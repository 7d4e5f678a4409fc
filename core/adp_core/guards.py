"""The guards: what each one watches, how long it waits, and how it answers.

Damping drops the robot, so a guard damps only when balancing is no longer possible or safe. The
others halt: the walk stops, the policy keeps the balance, and the operator is told to hoist.
"""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from adp_core import frames, health, posture
from adp_core.build import Build
from adp_core.control_settings import ControlSettings, GuardName
from adp_core.response import MotorResponse
from adp_core.slots import SLOT_NAMES
from adp_core.state import Inputs, Mode, MotorCommand, RobotState, ticks_between

REMOTE_TIMEOUT = 3.0
"""The vendor's: seconds of silence after which the remote is lost."""

_GLITCH = 0.05
"""Seconds that outlast an impact, which can throw a joint past its limits for a moment."""
_SLOW_SENSOR = 0.5
"""Seconds that outlast one wrong reading of a temperature or a charge."""
_LEANING_ON_ROPE = 2.0
"""Seconds at a part of the load after which the robot is taken to sit in its harness."""
_RECOVERY = 2.0
"""Seconds that outlast the run after a hard push."""
_FOLDED_KNEE = 2.4
"""With both knees bent this far (rad), the pelvis is almost on the floor."""
_ATTITUDE_JUMP = 0.3
"""How much further (rad) the attitude may turn in one step than the gyro explains."""
_TELLING_MOTION = 0.02
"""The legs cannot move this far (rad) with no change at all in the IMU."""


class Finding(NamedTuple):
    guard: GuardName
    message: str
    damps: bool = True
    patience: float = 0.0
    """Seconds that it must last before the guard acts."""


class Guards:
    """Call `check` on every control step."""

    def __init__(self, settings: ControlSettings, variants: Collection[int], period: float) -> None:
        self._settings, self._limits, self._variants = settings, settings.limits, variants
        self._period = period
        self.load = posture.MeanLoad(max(1, round(settings.limits.load_window / period)))
        self.findings: list[Finding] = []
        """All that is wrong now, however briefly. Any finding refuses stand and walk."""
        self._since: dict[tuple[GuardName, bool, float], float] = {}
        self._last: tuple[RobotState, float] | None = None
        self._ticked_at = -math.inf
        self._imu_changed_in: RobotState | None = None
        self._response = MotorResponse()

    def check(
        self,
        build: Build,
        state: RobotState,
        inputs: Inputs,
        now: float,
        mode: Mode,
        sent: MotorCommand | None,
    ) -> list[Finding]:
        """The findings that have lasted long enough to act on. `sent` is the command in force."""
        candidates = [*self._timing(state, now, mode), *self._host(inputs)]
        if problem := health.bad_numbers(build, state):
            candidates.append(Finding("bad_numbers", problem))
        else:
            self.load.add(build, state, walking=mode is Mode.WALK)
            candidates += self._hardware(build, state)
            candidates += self._posture(state, mode, sent)
            if mode is Mode.WALK and sent is not None:
                candidates += self._walking(build, state, now, sent)
            else:
                self._response.forget()
                self._imu_changed_in = None
        self._last = state, now

        self.findings = [f for f in candidates if f.guard not in self._settings.disabled_guards]
        keys = [(f.guard, f.damps, f.patience) for f in self.findings]
        self._since = {key: self._since.get(key, now) for key in keys}
        return [
            finding
            for finding, key in zip(self.findings, keys, strict=True)
            if not now - self._since[key] < finding.patience
        ]

    def _timing(self, state: RobotState, now: float, mode: Mode) -> Iterator[Finding]:
        if self._last is None or ticks_between(self._last[0].tick, state.tick) > 0:
            self._ticked_at = state.time
        if self._last is not None and mode in (Mode.STAND, Mode.WALK):
            gap = now - self._last[1]
            if not 0 <= gap <= self._period + self._limits.step_delay:
                yield Finding("late_step", f"{gap * 1e3:.0f} ms passed between two control steps")
        if not (age := now - state.time) <= self._limits.state_timeout:
            yield Finding("stale_state", f"no state has come from the robot for {age * 1e3:.0f} ms")
        elif not state.time - self._ticked_at < self._limits.state_timeout / 4:
            yield Finding("frozen_state", f"the robot's tick does not advance from {state.tick}")

    def _host(self, inputs: Inputs) -> Iterator[Finding]:
        if inputs.guardian_trip is not None:
            yield Finding("guardian", inputs.guardian_trip)
        elif inputs.foreign_writer:
            yield Finding("foreign_writer", "something else is writing rt/lowcmd")
        if inputs.guardian_lost:
            yield Finding("guardian", "the guardian process is gone or hangs", damps=False)

    def _hardware(self, build: Build, state: RobotState) -> Iterator[Finding]:
        limits = self._limits
        if problem := health.variant(state, self._variants):
            yield Finding("variant", problem)
        if problem := health.joint_position(build, state, limits.joint_margin):
            yield Finding("joint_position", problem, patience=_GLITCH)
        if problem := health.joint_speed(build, state, limits.joint_speed):
            yield Finding("joint_speed", problem, patience=_GLITCH)
        if np.count_nonzero(state.motor_fault):
            for joints, damps in (
                (build.joints_of("hip", "knee", "ankle", "waist"), True),
                (build.joints_of("shoulder", "elbow", "wrist"), False),
            ):
                if problem := health.motor_fault(build, state, limits.harmless_fault_bits, joints):
                    yield Finding("motor_fault", problem, damps)
        if warm := health.heat(build, state, limits.casing_warm, limits.winding_warm):
            if problem := health.heat(build, state, limits.casing_hot, limits.winding_hot):
                yield Finding("heat", problem, True, _SLOW_SENSOR)
            yield Finding("heat", warm, False, _SLOW_SENSOR)
        for least, damps in ((limits.battery_empty, True), (limits.battery_low, False)):
            if problem := health.battery(state, least):
                yield Finding("battery", problem, damps, _SLOW_SENSOR)
        if state.battery is None and self._settings.need_battery:
            yield Finding("battery", "the battery does not report", damps=False)
        if state.remote is None and self._settings.need_remote:
            yield Finding("remote", "the robot does not hear the remote", False, REMOTE_TIMEOUT)

    def _posture(
        self, state: RobotState, mode: Mode, sent: MotorCommand | None
    ) -> Iterator[Finding]:
        limits, tilt = self._limits, frames.tilt(state.quaternion)
        if tilt > (limits.walk_tilt if mode is Mode.WALK else limits.stand_tilt):
            yield Finding("fall", f"the pelvis is tilted by {tilt:.2f} rad")
        if mode is Mode.STAND and sent is not None:
            error = np.abs(sent.joint_target - state.joint_pos) * (sent.stiffness > 0)
            worst = error.argmax()
            if error[worst] > limits.stand_error:
                message = f"{SLOT_NAMES[worst]} is {error[worst]:.2f} rad from its target"
                yield Finding("not_following", message, patience=0.1)

    def _walking(
        self, build: Build, state: RobotState, now: float, sent: MotorCommand
    ) -> Iterator[Finding]:
        if min(state.joint_pos[knee] for knee in build.joints_of("knee")) > _FOLDED_KNEE:
            yield Finding("fall", "both legs have folded", patience=0.3)
        if (load := self.load.mean) < 2 * self._limits.least_load:
            message = f"the legs carry {max(load, 0):.0%} of the weight"
            if load < self._limits.least_load:
                # Straight knees carry weight with no torque, as in a stiff-legged run.
                sure = load + self.load.unseen < self._limits.least_load
                yield Finding("unloaded", message, patience=0.0 if sure else _RECOVERY)
            yield Finding("unloaded", message, False, _LEANING_ON_ROPE)
        if finding := self._imu_problem(build, state, now):
            yield finding
        if problem := self._response.check(build, state, sent, now):
            yield Finding("not_following", problem)

    def _imu_problem(self, build: Build, state: RobotState, now: float) -> Finding | None:
        changed_in = self._imu_changed_in
        if changed_in is None or changed_in.quaternion.tobytes() != state.quaternion.tobytes():
            self._imu_changed_in = state
        elif np.abs(state.joint_pos - changed_in.joint_pos)[build.legs].max() > _TELLING_MOTION:
            return Finding("imu", "the attitude is frozen while the legs move", patience=0.1)
        if self._last is not None:
            before, then = self._last
            jump = math.dist(*(frames.up_vector(s.quaternion) for s in (before, state)))
            rate = max(math.hypot(*s.gyro.tolist()) for s in (before, state))
            if jump > rate * (now - then) + _ATTITUDE_JUMP:
                return Finding("imu", f"the attitude jumped by {jump:.2f} rad, unseen by the gyro")
        return None
