"""Runs a scenario in one process: the real controller and MuJoCo, in lockstep."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from adp_core.constants import CONTROL_PERIOD
from adp_core.control_settings import ControlSettings
from adp_core.controller import Controller
from adp_core.policy import Policy
from adp_core.state import Inputs, RobotState
from adp_experiments.evaluation.judge import Judge, Verdict
from adp_experiments.scenario import Player, Scenario, load_scenario
from adp_recording.recorder import Recorder
from adp_sim.conditions import NOMINAL, Conditions
from adp_sim.robot import SimRobot
from adp_sim.truth import TruthLog
from adp_sim.world import STEPS_PER_CONTROL

if TYPE_CHECKING:
    from adp_sim.video import Video
    from adp_sim.viewer import Viewer

_LYING_TIME = 2.0
"""Seconds on the floor after which `play` starts again."""


def run_scenario(
    policy: Policy,
    scenario: Scenario | None = None,
    settings: ControlSettings | None = None,
    *,
    log: Path | None = None,
    video: Path | None = None,
    viewer: bool = False,
    progress: bool = False,
) -> Verdict:
    """Run `scenario`, by default the shipped one. Recording or watching changes nothing in it."""
    scenario = scenario or load_scenario()
    conditions = scenario.conditions
    robot = SimRobot(conditions, seed=scenario.seed, pose=policy.default_pose, hanging=True)
    controller = Controller(policy, settings)
    player, judge = Player(scenario, robot), Judge(scenario)
    with ExitStack() as stack:
        enter = stack.enter_context
        window = enter(_open_viewer(policy, conditions)) if viewer else None
        film = enter(_open_video(video, scenario)) if video else None
        recorder = enter(Recorder(log, controller, lossless=True)) if log else None
        truth = TruthLog(recorder, robot) if recorder else None
        ticks = round(scenario.duration / CONTROL_PERIOD)
        bar = enter(tqdm(None, "scenario", ticks, leave=False, disable=not progress or None))

        def sense() -> RobotState:
            state = robot.sense()
            if recorder:
                recorder.state(state)
            return state

        clock, state = _WallClock(), sense()
        while not judge.finished and (window is None or window.is_open):
            request, velocity = player.due(robot.time)
            if window:
                request = request or window.sync(robot, _status(robot, controller))
                velocity = window.velocity or velocity
                clock.wait()
            inputs, began = Inputs(request, velocity), time.perf_counter()
            command = controller.step(state, inputs, robot.time)
            if recorder and truth:
                recorder.step(state, inputs, robot.time, command, time.perf_counter() - began)
                truth.add()
            if film:
                film.add(robot, _status(robot, controller))
            for event in controller.events:
                if event.kind == "refusal":
                    judge.refused(event.message)
            guard = controller.trip or controller.halt
            trip = f"{guard.name} ({guard.message})" if guard else None
            for _ in range(STEPS_PER_CONTROL):
                robot.step(command)
                state = sense()
                judge.observe(robot.time, robot, controller.mode, trip)
            bar.update()
    return judge.verdict()


def play(
    policy: Policy, conditions: Conditions = NOMINAL, settings: ControlSettings | None = None
) -> None:
    """Let the keyboard drive the robot until the viewer closes. A fallen robot starts again."""
    with _open_viewer(policy, conditions) as window:
        clock = _WallClock()
        while window.is_open:
            robot = SimRobot(conditions, pose=policy.default_pose)
            controller = Controller(policy, settings)
            controller.start_walking(robot.sense(), -CONTROL_PERIOD)
            window.velocity, lying = None, 0.0
            while window.is_open and lying < _LYING_TIME:
                inputs = Inputs(window.sync(robot, _status(robot, controller)), window.velocity)
                robot.step(controller.step(robot.sense(), inputs, robot.time), STEPS_PER_CONTROL)
                lying = lying + CONTROL_PERIOD if robot.fall() else 0.0
                clock.wait()


def _open_video(path: Path, scenario: Scenario) -> "Video":
    from adp_sim.video import Video

    return Video(path, scenario.conditions, scenario.film_from)


def _open_viewer(policy: Policy, conditions: Conditions) -> "Viewer":
    from adp_sim.viewer import Viewer

    return Viewer(conditions, policy.command_ranges)


def _status(robot: SimRobot, controller: Controller) -> str:
    forward, left, yaw = controller.velocity
    doing = (
        f"guard: {controller.trip.name}"
        if controller.trip
        else f"{forward:.1f} {left:.1f} m/s  {yaw:.1f} rad/s"
    )
    return f"{robot.time:.1f} s  {controller.mode.value}  {doing}"


class _WallClock:
    """Holds a loop to one turn in each control period. Time that was lost is not made up."""

    def __init__(self) -> None:
        self._next = time.monotonic()

    def wait(self) -> None:
        now = time.monotonic()
        self._next = max(self._next + CONTROL_PERIOD, now)
        time.sleep(self._next - now)
