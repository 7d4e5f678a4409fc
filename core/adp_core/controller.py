"""The controller: modes, the operator's requests and the guards' answers. No I/O and no clock."""

import numpy as np

from adp_core import frames, g1, posture, teleop
from adp_core.control_settings import ControlSettings
from adp_core.guards import Finding, Guards
from adp_core.modes import Stand, Walk, stand_target
from adp_core.policy import Policy
from adp_core.state import (
    STILL,
    Event,
    Inputs,
    Mode,
    MotorCommand,
    Remote,
    Request,
    RobotState,
    Velocity,
    damp_command,
)

UPRIGHT = 0.25
"""Most tilt (rad) at which walk is accepted."""
NEAR_POSE = 0.5
"""Most distance (rad) of a joint from the policy's pose at which walk is accepted."""
REST_PATIENCE = 5.0
"""Seconds after which the operator is told that the robot does not come to rest."""


class Controller:
    """Call `step` once in each `policy.control_period`, and send what it returns.

    A deep copy goes on from the same point on its own, and shares the policy.
    """

    def __init__(self, policy: Policy, settings: ControlSettings | None = None) -> None:
        self.policy, self.settings = policy, settings or ControlSettings()
        self.velocity: Velocity = STILL
        """The command that the policy is following."""
        self.events: tuple[Event, ...] = ()
        """Those of the last step."""
        self.trip: Event | None = None
        """Why a guard or the stop button has damped the robot, until the reset."""
        self.halt: Event | None = None
        """Why the robot must not walk on, until walk is accepted again."""
        self.guards = Guards(self.settings, policy.variants, policy.control_period)
        self._steering = teleop.Steering(self.settings, policy.command_ranges.tolist())
        self.build = g1.build_of(policy.variants[0])
        """The one that the robot reports. It stays the same from a takeover to the reset."""
        self._mode = Mode.PASSIVE
        self._motion: Stand | Walk | None = None
        self._sent: MotorCommand | None = None
        self._remote: Remote | None = None
        self._stopping: tuple[posture.Rest, float] | None = None
        """On the way from walk to stand: the watch for rest, and when to complain."""

    @property
    def mode(self) -> Mode:
        return self._mode

    @property
    def ready(self) -> bool:
        """Whether stand has reached its pose."""
        return isinstance(self._motion, Stand) and self._motion.finished

    def start_walking(self, state: RobotState, now: float) -> None:
        """Begin in walk, for a simulated robot that has just been put on the floor in its pose."""
        self.build = g1.BUILDS.get(state.variant, self.build)
        self.guards.check(self.build, state, Inputs(), now, self.mode, None)
        self.guards.load.assume_standing()
        self._enter(Mode.WALK, Walk(self.build, self.policy, None), "placed on the floor")

    def step(self, state: RobotState, inputs: Inputs, now: float) -> MotorCommand | None:
        """The command for the motors. None in passive: then nothing may be written to the robot."""
        self.events = ()
        if self.mode is Mode.PASSIVE:
            self.build = g1.BUILDS.get(state.variant, self.build)
        findings = self.guards.check(self.build, state, inputs, now, self.mode, self._sent)
        chord = teleop.fresh_chord(self._remote, state.remote)
        self._remote = state.remote
        stop = teleop.stop_pressed(state.remote)
        stop = stop and "stop_button" not in self.settings.disabled_guards

        before = self.mode
        if self._motion is not None:
            if stop:
                self._trip("stop_button", "the stop button was pressed")
            else:
                self._answer(findings)
        # A request that meets a trip was made without knowing of it, and must not undo it.
        tripped = self.mode is not before
        if inputs.request is not None:
            self._consider(inputs.request, state, inputs, now, stop or tripped)
        elif chord not in (None, Request.DAMP):
            self._consider(chord, state, inputs, now, stop or tripped)

        self._sent = self._command(state, inputs, now)
        return self._sent

    def _answer(self, findings: list[Finding]) -> None:
        for finding in findings:
            if finding.damps:
                self._trip(finding.guard, finding.message)
                return
        if findings and self.halt is None:
            message = f"{findings[0].message}: hoist the robot"
            self.halt = Event("warning", findings[0].guard, message)
            self.events += (self.halt,)

    def _consider(
        self, request: Request, state: RobotState, inputs: Inputs, now: float, stopped: bool
    ) -> None:
        if stopped and request is not Request.DAMP:
            objection: str | None = "the robot is being stopped"
        else:
            objection = self._objection(request, state, inputs)
        if objection:
            self.events += (Event("refusal", request.value, objection),)
            return
        outcome = self._obey(request, state, now)
        self.events += (Event("accepted", request.value, outcome),)

    def _objection(self, request: Request, state: RobotState, inputs: Inputs) -> str | None:
        if request is Request.DAMP:
            return "nothing has been taken over" if self.mode is Mode.PASSIVE else None
        if request is Request.RESET:
            return None if self._motion is None else "reset only leaves damp"
        if self.mode is Mode.DAMP:
            return "damp is latched: reset first"
        if request is Request.STAND and self.mode is Mode.WALK:
            return None
        if not teleop.centred(state.remote, self.settings.deadband):
            return "centre the sticks first"
        if request is Request.RELEASE:
            return self._objection_to_release()
        if self.mode is Mode.PASSIVE and inputs.builtin_controller:
            return "the built-in controller is not known to be off: hoist the robot and release it"
        if self.guards.findings:
            return self.guards.findings[0].message
        if request is Request.WALK and self.mode is not Mode.WALK:
            return self._objection_to_walk(state)
        return None

    def _objection_to_release(self) -> str | None:
        if self.mode is not Mode.PASSIVE:
            return "the robot has been taken over already"
        for finding in self.guards.findings:
            if finding.guard in ("stale_state", "frozen_state", "bad_numbers", "variant"):
                return finding.message
        load = max(self.guards.load.mean, self.guards.load.latest)
        if load > self.settings.walk_load:
            return f"the legs carry {load:.0%} of the weight and would go limp: hoist the robot"
        return None

    def _objection_to_walk(self, state: RobotState) -> str | None:
        if not self.ready:
            return "stand first" if self.mode is Mode.PASSIVE else "stand has not reached its pose"
        if not (tilt := frames.tilt(state.quaternion)) < UPRIGHT:
            return f"the pelvis is tilted by {tilt:.2f} rad: set the robot upright"
        error = np.abs(state.joint_pos - self.policy.default_pose)[self.build.slots]
        if not error.max() < NEAR_POSE:
            joint = self.build.joint_names[error.argmax()]
            return f"{joint} is {error.max():.2f} rad from the pose: hoist and ask for stand again"
        load = min(self.guards.load.mean, self.guards.load.latest)
        if load < self.settings.walk_load and "unloaded" not in self.settings.disabled_guards:
            return f"the legs carry {max(load, 0):.0%} of the weight: lower the robot onto its feet"
        return None

    def _obey(self, request: Request, state: RobotState, now: float) -> str:
        """Carry out an accepted request, and say what follows from it."""
        if request is Request.RELEASE:
            return "releasing the built-in controller"
        if request is Request.DAMP:
            self._enter(Mode.DAMP, None, "asked for")
            return "damping until a reset"
        if request is Request.RESET:
            self.trip = self.halt = None
            self._enter(Mode.PASSIVE, None, "reset")
            return "nothing is written to the robot"
        if request is Request.WALK:
            self.halt = self._stopping = None
            if self.mode is not Mode.WALK:
                self._enter(Mode.WALK, Walk(self.build, self.policy, self._sent), "asked for")
            return "following the velocity command"
        if self.mode is Mode.WALK:
            self._stopping = self._stopping or (
                posture.Rest(self.build, state, now),
                now + REST_PATIENCE,
            )
            return "coming to rest first"
        start = stand_target(self.build, state, self._sent)
        ramp = Stand(
            self.build, start, self.policy.default_pose[self.build.slots], self.settings.ramp_time
        )
        self._enter(Mode.STAND, ramp, "asked for")
        return "moving to the pose"

    def _command(self, state: RobotState, inputs: Inputs, now: float) -> MotorCommand | None:
        if self._stopping is not None:
            self._stand_once_at_rest(*self._stopping, state, now)
        if isinstance(self._motion, Walk):
            free = self.halt is None and self._stopping is None
            self.velocity = self._steering.velocity(state.remote, inputs) if free else STILL
            command = self._motion.step(state, self.velocity)
        elif self._motion is not None:
            command = self._motion.step(self.policy.control_period)
        else:
            return damp_command(state.variant) if self.mode is Mode.DAMP else None
        if np.isfinite(command.joint_target.sum()):
            return command
        self._trip("bad_target", "a joint target is not a number")
        return damp_command(state.variant)

    def _stand_once_at_rest(
        self, rest: posture.Rest, deadline: float, state: RobotState, now: float
    ) -> None:
        if rest.reached(state, now):
            # The feet stay where they are: a ramp to the pose would drag them over the floor.
            pose = stand_target(self.build, state, self._sent)
            self._enter(
                Mode.STAND, Stand(self.build, pose, pose, 0.0), "at rest, and no longer balancing"
            )
        elif now > deadline and self.halt is None:
            self.halt = Event("warning", "stand", "the robot does not come to rest: hoist it")
            self.events += (self.halt,)

    def _trip(self, guard: str, message: str) -> None:
        self.trip = Event("trip", guard, message)
        self.events += (self.trip,)
        self._enter(Mode.DAMP, None, guard)

    def _enter(self, mode: Mode, motion: Stand | Walk | None, why: str) -> None:
        if mode is not self._mode:
            self.events += (Event("mode", mode.value, why),)
        self._mode, self._motion, self._stopping, self.velocity = mode, motion, None, STILL
