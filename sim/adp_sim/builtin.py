"""The G1's built-in controller, which answers the remote as the vendor's manual describes."""

from adp_core import teleop
from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD
from adp_core.modes import Stand, Walk, stand_target
from adp_core.policy import Policy
from adp_core.state import STILL, Button, MotorCommand, Request, RobotState, damp_command
from adp_sim.drives import LIMP

DEBUG_CHORD = Button.L2 | Button.R2
DIAGNOSTIC_CHORD = Button.L2 | Button.A
_RAMP_TIME = 2.0
"""Seconds."""


class BuiltinController:
    """Starts with zero torque. The shipped policy stands in for the vendor's own walking."""

    def __init__(self, build: Build) -> None:
        self.running = True
        """Whether it writes `rt/lowcmd`, and the motion switcher names it."""
        self.command: MotorCommand | None = LIMP
        """None once it leaves the motors to the host."""
        self._build, self._policy = build, Policy.load(variant=build.variant)
        self._motion: Stand | Walk | None = None
        self._debugging, self._buttons = False, 0

    def release(self) -> None:
        self.running, self._motion, self.command = False, None, None

    def step(self, state: RobotState) -> None:
        """Call once in each control period."""
        buttons = state.remote.buttons if state.remote else 0
        if buttons != self._buttons:
            self._buttons = buttons
            self._obey(buttons, state)
        if isinstance(self._motion, Walk):
            self.command = self._motion.step(state, STILL)
        elif self._motion is not None:
            self.command = self._motion.step(CONTROL_PERIOD)

    def _obey(self, buttons: int, state: RobotState) -> None:
        build, chords = self._build, teleop.CHORDS
        start = stand_target(build, state, self.command)
        if not self.running:
            if buttons == DIAGNOSTIC_CHORD and self._debugging:
                self._motion = Stand(build, start, 0 * start, _RAMP_TIME)
            elif buttons == chords[Request.DAMP]:
                self.release()
        elif buttons == chords[Request.STAND]:
            self._motion = Stand(build, start, build.pose, _RAMP_TIME)
        elif buttons == chords[Request.WALK] and isinstance(self._motion, Stand):
            self._motion = Walk(build, self._policy, self.command)
        elif buttons == chords[Request.DAMP]:
            self._motion, self.command = None, damp_command(build.variant)
        elif buttons == chords[Request.RESET]:
            self._motion, self.command = None, LIMP
        elif buttons == DEBUG_CHORD and self._motion is None:
            self._debugging = True
            self.release()
