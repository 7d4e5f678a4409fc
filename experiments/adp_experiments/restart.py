"""What an operator does to get a simulated robot walking again after a fall or a catch."""

from collections.abc import Callable, Iterator

from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_core.state import Mode, Request
from adp_sim.gantry import GantryAction
from adp_sim.robot import SimRobot

MAX_RESTART_TIME = 60.0
"""Seconds after which the operator gives up."""

_CATCHING_SHARE = 0.5
"""Of the robot's weight, in the ropes."""
_REACTION_TIME = 2.0
"""Seconds that the robot is left alone, so that a log shows how the fall ended."""
_PAUSE = 1.0
"""Seconds between two of the operator's actions."""
_RAMP_TIME = 2.0
"""Seconds that limp legs need to reach the pose, before the robot is lowered onto them."""

Requests = Iterator[Request | None]
"""One item for each control period."""


def fell_into_ropes(robot: SimRobot, mode: Mode) -> bool:
    """Whether ropes that were slack carry a robot that should be on its feet."""
    on_slack_rope = mode in (Mode.WALK, Mode.STAND) and robot.gantry.state == "slacken"
    return on_slack_rope and robot.gantry.tension > _CATCHING_SHARE * robot.build.mass * GRAVITY


def restart(robot: SimRobot, mode: Callable[[], Mode], ropes: GantryAction) -> Requests:
    """Hoist, damp, reset, stand, lower and walk, and leave the gantry in the state `ropes`."""

    def reach(wanted: Mode, request: Request) -> Requests:
        while mode() is not wanted:
            yield request
            yield from _wait(_PAUSE)

    def winch(action: GantryAction) -> Requests:
        robot.gantry.do(action)
        while not robot.gantry.arrived:
            yield None
        yield from _wait(_PAUSE)

    yield from _wait(_REACTION_TIME)
    if mode() is Mode.WALK:
        yield Request.STAND
    yield from winch("hoist")
    yield from reach(Mode.DAMP, Request.DAMP)
    yield from reach(Mode.PASSIVE, Request.RESET)
    yield from reach(Mode.STAND, Request.STAND)
    yield from _wait(_RAMP_TIME)
    yield from winch("lower")
    yield from reach(Mode.WALK, Request.WALK)
    robot.gantry.do(ropes)
    yield from _wait(_REACTION_TIME)


def _wait(seconds: float) -> Requests:
    return iter([None] * round(seconds / CONTROL_PERIOD))
