"""Steps the controller against the link, on time, and ends in damping however it ends."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from adp_core import admission, teleop
from adp_core.build import Build
from adp_core.controller import Controller
from adp_core.state import (
    TICK_PERIOD,
    Event,
    Inputs,
    Mode,
    MotorCommand,
    Request,
    RobotState,
    Velocity,
    damp_command,
)
from adp_hardware.guardian import EXIT_DAMPING, Duty, Guardian
from adp_hardware.link import Link
from adp_hardware.switcher import SwitcherWatch

_LONGEST_SLEEP = 0.003
_MOST_REQUESTS = 8
_DRIVING = (Mode.STAND, Mode.WALK)

Reply = Callable[[Event], None]
"""Gets the event that accepts or refuses a request. It must not wait."""


@dataclass(frozen=True, slots=True)
class Step:
    """One control step, for others to look at afterwards."""

    now: float
    build: Build
    state: RobotState
    inputs: Inputs
    command: MotorCommand | None
    mode: Mode
    velocity: Velocity
    events: tuple[Event, ...]
    alarm: Event | None
    """The trip or else the warning in force."""
    obstacles: tuple[str, ...]
    """All that the guards find wrong at this moment."""
    latency: float
    """Seconds from taking the state to having sent the command."""


class ControlLoop:
    """`run` it on one thread. `request`, `steer` and `stop` may be called from any other.

    `observers` are called on the loop's thread after each step, and must not wait. What they raise
    goes to `on_error`, and changes nothing for the robot. `switcher` is for a robot that may have a
    built-in controller.
    """

    def __init__(
        self,
        controller: Controller,
        link: Link,
        guardian: Guardian,
        observers: Sequence[Callable[[Step], None]],
        on_error: Callable[[Exception], None],
        switcher: SwitcherWatch | None = None,
    ) -> None:
        self._controller, self._link, self._guardian = controller, link, guardian
        self._observers, self._on_error, self._switcher = observers, on_error, switcher
        self._settings, self._period = controller.settings, controller.policy.control_period
        self._requests: deque[tuple[Request, Reply]] = deque()
        self._stops: deque[tuple[Request, Reply]] = deque()
        self._velocity: tuple[Velocity | None, float] = (None, 0.0)
        self._guardian_trip: str | None = None
        self.due = -math.inf
        """When the next step is, on the link's clock."""
        self._taken_over = False
        self._ending = False

    def request(self, request: Request, reply: Reply) -> None:
        waiting = self._stops if request is Request.DAMP else self._requests
        if self._link.state is None:
            reply(Event("refusal", request.value, "the robot has not been heard yet"))
        elif self._ending:
            reply(Event("refusal", request.value, "the node is ending"))
        elif len(waiting) >= _MOST_REQUESTS:
            reply(Event("refusal", request.value, "too many requests are waiting"))
        else:
            waiting.append((request, reply))

    def steer(self, velocity: Velocity) -> None:
        self._velocity = velocity, self._link.now()

    def stop(self) -> None:
        self._ending = True

    @property
    def request_waiting(self) -> bool:
        return bool(self._requests or self._stops)

    @property
    def young_velocity(self) -> Velocity | None:
        """The latest `cmd_vel`, unless it is halfway to its timeout."""
        velocity, steered_at = self._velocity
        young = self._link.now() - steered_at < self._settings.command_timeout / 2
        return velocity if young else None

    def run(self) -> None:
        try:
            while not self._ending:
                until_due = self.due - self._link.now() if self._link.state else math.inf
                self._link.wait(min(until_due, _LONGEST_SLEEP))
                self._turn()
            damps = "exit" not in self._settings.disabled_guards
            if damps and self._link.state is not None and self._controller.mode in _DRIVING:
                self._stops.append((Request.DAMP, lambda _: None))
                self._step(self._link.state, time.perf_counter())
        finally:
            self._ending = True
            self._leave()

    def _turn(self) -> None:
        # What can be done before the state is taken does not come between it and its command.
        self._guardian_trip = self._guardian.listen() or self._guardian_trip
        self._link.read_others()
        started = time.perf_counter()
        self._link.receive()
        if (state := self._link.state) is None:
            return
        if (now := self._link.now()) >= self.due - TICK_PERIOD / 100:
            on_time = now - self.due < self._period / 2
            self.due = (self.due if on_time else now) + self._period
            self._step(state, started)
        elif self._must_damp_now(state, now):
            self._step(state, started)
        self._beat(state)

    def _must_damp_now(self, state: RobotState, now: float) -> bool:
        """Whether a step now would damp, which must not wait for the next one."""
        if self._controller.mode not in _DRIVING:
            return False
        off = self._settings.disabled_guards
        return bool(
            self._stops
            or self._guardian_trip
            or (teleop.stop_pressed(state.remote) and "stop_button" not in off)
            or (now - state.time > self._settings.limits.state_timeout and "stale_state" not in off)
        )

    def _step(self, state: RobotState, started: float) -> None:
        controller, now = self._controller, self._link.now()
        request, reply = self._next_request()
        velocity, steered_at = self._velocity
        inputs = Inputs(
            request=request,
            velocity=velocity,
            velocity_age=now - steered_at,
            foreign_writer=self._link.foreign_writer,
            builtin_controller=self._builtin_controller(),
            guardian_trip=self._guardian_trip,
            guardian_lost=self._guardian.lost,
        )
        command = controller.step(state, inputs, now)
        if command is not None or inputs.foreign_writer:
            # A writer that appears while we are passive has the robot, and is left alone on exit.
            self._taken_over = command is not None
        # The guardian hears of a takeover before the robot does. And if this step was held up so
        # long that it has damped meanwhile, the command must not undo that.
        if controller.events:
            self._beat(state)
        self._guardian_trip = self._guardian.listen()
        if self._guardian_trip and controller.mode in _DRIVING:
            self._link.send(damp_command(state.variant))
        elif command is not None:
            self._link.send(command)
        step = Step(
            now,
            controller.build,
            state,
            inputs,
            command,
            controller.mode,
            controller.velocity,
            controller.events,
            controller.trip or controller.halt,
            tuple(finding.message for finding in controller.guards.findings),
            time.perf_counter() - started,
        )
        self._work_switcher()
        # A later answer in this step is to a chord.
        answer = next((e for e in step.events if e.kind in ("accepted", "refusal")), None)
        if reply and answer:
            self._tell(reply, answer)
        for observe in self._observers:
            self._tell(observe, step)

    def _tell(self, listener: Callable[[Any], None], news: Step | Event) -> None:
        try:
            listener(news)
        except Exception as error:
            self._on_error(error)

    def _next_request(self) -> tuple[Request | None, Reply | None]:
        if self._stops:
            while self._requests:
                request, reply = self._requests.popleft()
                reply(Event("refusal", request.value, "damp was asked for meanwhile"))
            return self._stops.popleft()
        return self._requests.popleft() if self._requests else (None, None)

    def _builtin_controller(self) -> bool:
        if self._switcher is None:
            return False
        name = self._switcher.name
        return self._settings.need_switcher if name is None else name != ""

    def _work_switcher(self) -> None:
        if (switcher := self._switcher) is None:
            return
        switcher.watching = self._controller.mode not in _DRIVING
        if switcher.releasing and admission.objection_to_release(self._controller):
            switcher.releasing = False
        for event in self._controller.events:
            if event.kind == "accepted" and event.name == Request.RELEASE.value:
                switcher.releasing = True

    def _beat(self, state: RobotState) -> None:
        if not self._taken_over or "guardian" in self._settings.disabled_guards:
            duty = Duty.NONE
        elif self._controller.mode in _DRIVING:
            duty = Duty.DRIVING
        else:
            duty = Duty.DAMPING if self._controller.mode is Mode.DAMP else Duty.RESTING
        self._guardian.beat(duty, state.variant)

    def _leave(self) -> None:
        """Damp without the controller, which may be what has failed."""
        if (state := self._link.state) is None:
            return
        if self._taken_over and "exit" not in self._settings.disabled_guards:
            end = time.monotonic() + EXIT_DAMPING
            while time.monotonic() < end:
                self._link.send(damp_command(state.variant))
                self._guardian.beat(Duty.DAMPING, state.variant)
                time.sleep(self._period / 2)
        self._guardian.beat(Duty.NONE, state.variant)
