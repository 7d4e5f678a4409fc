"""Steps the controller against the link, on time, and ends in damping however it ends."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from adp_core import teleop
from adp_core.control_settings import GUARDS, ControlSettings
from adp_core.controller import Controller
from adp_core.state import (
    TICK_PERIOD,
    TICK_WRAP,
    Event,
    Inputs,
    Mode,
    MotorCommand,
    Request,
    RobotState,
    Velocity,
    damp_command,
)
from adp_hardware import wire
from adp_hardware.bus import Writer
from adp_hardware.guardian import EXIT_DAMPING, Duty, Guardian
from adp_hardware.link import Link
from adp_hardware.progress import Progress, Timing
from adp_hardware.switcher import SwitcherWatch

_LONGEST_SLEEP = 0.003
_MOST_REQUESTS = 8
_WARM_UP_STEPS = 3
"""After a sleep, it takes this many for a step to come down to its time in a tight loop."""
_DRIVING = (Mode.STAND, Mode.WALK)

Reply = Callable[[Event], None]
"""Gets the event that accepts or refuses a request. It must not wait."""


@dataclass(frozen=True, slots=True)
class Step:
    """One control step, for others to look at afterwards."""

    now: float
    state: RobotState
    inputs: Inputs
    command: MotorCommand | None
    mode: Mode
    velocity: Velocity
    events: tuple[Event, ...]
    alarm: Event | None
    """The trip or else the warning in force."""
    obstacle: str | None
    """The first thing that the guards find wrong at this moment."""
    latency: float
    """Seconds from taking the state to having sent the command."""


class ControlLoop:
    """`run` it on one thread. `request`, `steer` and `stop` may be called from any other.

    `observe` is called on the loop's thread after each step, and must not wait. `progress` is for a
    simulated robot, and `switcher` for one that may have a built-in controller.
    """

    def __init__(
        self,
        controller: Controller,
        link: Link,
        guardian: Guardian,
        observe: Callable[[Step], None],
        *,
        progress: Writer | None = None,
        switcher: SwitcherWatch | None = None,
    ) -> None:
        self._controller, self._link, self._guardian = controller, link, guardian
        self._observe, self._progress, self._switcher = observe, progress, switcher
        self._settings, self._period = controller.settings, controller.policy.control_period
        self._spare = Controller(controller.policy, ControlSettings(disabled_guards=GUARDS))
        self._requests: deque[tuple[Request, Reply]] = deque()
        self._stops: deque[tuple[Request, Reply]] = deque()
        self._velocity: tuple[Velocity | None, float] = (None, 0.0)
        self._guardian_trip: str | None = None
        self._due, self._timing = -math.inf, Timing(-math.inf, 0.0, 0.0)
        self._steps, self._packet = 0, b""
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

    def run(self) -> None:
        try:
            while not self._ending:
                until_due = self._due - self._link.now() if self._steps else math.inf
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
        due = self._is_due()
        if due and self._controller.mode is Mode.WALK and not self._link.lockstep:
            self._warm_up()
        self._guardian_trip = self._guardian.listen() or self._guardian_trip
        self._link.read_others()
        started = time.perf_counter()
        before, fresh = self._link.now(), self._link.receive()
        if (state := self._link.state) is None:
            return
        now = self._link.now()
        # In lockstep, it is the state that brings the time.
        if due or (self._link.lockstep and self._is_due()):
            on_time = now - self._due < self._period / 2
            self._due = (self._due if on_time else now) + self._period
            self._step(state, started)
        elif self._must_damp_now(state, now):
            self._step(state, started)
        elif fresh and self._link.lockstep and now == before:
            # A simulated robot repeats its state while it waits: our answer may have been lost.
            if self._packet:
                self._link.repeat(self._packet)
            self._report(state)
        self._beat(state)

    def _is_due(self) -> bool:
        return self._link.now() >= self._due - TICK_PERIOD / 100

    def _warm_up(self) -> None:
        """Step a spare controller on the old state, and send nothing.

        Between two steps, other programs push the policy and our code out of the processor's
        caches. Fetching them takes longer than the step itself, and is better done before the
        newest state is taken than while it ages.
        """
        if (state := self._link.state) is not None:
            if self._spare.mode is not Mode.WALK:
                self._spare.start_walking(state, state.time)
            for _ in range(_WARM_UP_STEPS):
                command = self._spare.step(state, Inputs(), state.time)
                wire.decode_state(self._link.packet, state.time)
                wire.encode_command(command or damp_command(state.variant), state.variant)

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
            self._packet = self._link.send(damp_command(state.variant))
        else:
            self._packet = b"" if command is None else self._link.send(command)
        latency = time.perf_counter() - started
        self._timing = Timing(now, time.time() - latency - self._link.written_at, latency)

        self._steps += 1
        self._follow_up(reply)
        self._report(state)
        self._observe(
            Step(
                now,
                state,
                inputs,
                command,
                controller.mode,
                controller.velocity,
                controller.events,
                controller.trip or controller.halt,
                next((finding.message for finding in controller.guards.findings), None),
                latency,
            )
        )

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

    def _follow_up(self, reply: Reply | None) -> None:
        if self._switcher is not None:
            self._switcher.watching = self._controller.mode is Mode.PASSIVE
        for event in self._controller.events:
            if event.kind == "accepted" and event.name == Request.RELEASE.value and self._switcher:
                self._switcher.release()
            if event.kind in ("accepted", "refusal") and reply is not None:
                reply(event)

    def _beat(self, state: RobotState) -> None:
        if not self._taken_over or "guardian" in self._settings.disabled_guards:
            duty = Duty.NONE
        elif self._controller.mode in _DRIVING:
            duty = Duty.DRIVING
        else:
            duty = Duty.DAMPING if self._controller.mode is Mode.DAMP else Duty.RESTING
        self._guardian.beat(duty, state.variant)

    def _report(self, state: RobotState) -> None:
        if self._progress is None:
            return
        velocity, steered_at = self._velocity
        young = self._link.now() - steered_at < self._settings.command_timeout / 2
        progress = Progress(
            steps=self._steps,
            next_tick=(state.tick + round((self._due - state.time) / TICK_PERIOD)) % TICK_WRAP,
            command_crc=self._packet[-4:].hex() or None,
            mode=self._controller.mode,
            velocity=self._controller.velocity,
            events=self._controller.events,
            heard=velocity if young else None,
            request_waiting=bool(self._requests or self._stops),
            timing=self._timing,
        )
        self._progress.write(progress.encode())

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
