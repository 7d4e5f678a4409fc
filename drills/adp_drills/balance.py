"""Drills of pushes, falls, the rope and the way from walk to stand."""

from adp_core import teleop
from adp_core.state import Request
from adp_drills.drill import (
    PRESS_STAND,
    WARM_MOTOR,
    Action,
    Drill,
    gantry,
    halts,
    hold,
    in_turn,
    keeps,
    press,
    wait,
)
from adp_drills.rig import FORWARD
from adp_sim.push import Push


def _push(dv: float, direction: float) -> Action:
    return lambda rig: rig.firmware.robot.push(Push(direction=direction, dv=dv))


def _shove(impulse: float, direction: float) -> Action:
    """N s, as a force on the torso for as long as a person's shove lasts."""
    push = Push(direction=direction, force=impulse / 0.2, duration=0.2)
    return lambda rig: rig.firmware.robot.push(push)


DRILLS = (
    Drill(
        "fall", "fall", in_turn(gantry("release"), _push(12.0, 180.0)), 1.5, rivals=("unloaded",)
    ),
    Drill("hoisted_in_walk", "unloaded", in_turn(gantry("catch"), gantry("hoist")), 3.0),
    Drill(
        "rope_catch", "unloaded", in_turn(gantry("catch"), _push(2.5, 0.0)), 4.0, rivals=("fall",)
    ),
    halts("stand_from_walk", None, press(Request.STAND, FORWARD), says="on the spot"),
    halts(
        "stand_with_drive_button",
        None,
        hold(teleop.DRIVE_BUTTON | teleop.CHORDS[Request.STAND]),
        says="on the spot",
    ),
    keeps("shoved_in_stand", in_turn(PRESS_STAND, wait(2.0), _shove(30.0, 0.0), wait(1.5))),
    Drill("hoisted_in_stand", None, in_turn(PRESS_STAND, wait(1.5), gantry("hoist")), 4.0, "stand"),
    Drill("hoisted_in_halt", None, in_turn(WARM_MOTOR, wait(2.0), gantry("hoist")), 4.0, "stand"),
    keeps("hard_push", in_turn(gantry("release"), _push(3.0, 90.0), wait(1.5))),
    keeps("hard_shove", in_turn(_shove(60.0, 180.0), wait(1.5))),
)
