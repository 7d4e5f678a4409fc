"""Drills of the link to the robot, and of the remote."""

from adp_core import teleop
from adp_core.guards import REMOTE_TIMEOUT
from adp_core.state import TICK_WRAP, Button, Request
from adp_drills.drill import (
    DEAD_DEADLINE,
    LET_GO,
    PRESS_STOP,
    STOP_DEADLINE,
    WARM_MOTOR,
    Drill,
    damps,
    fault,
    halts,
    hold,
    in_turn,
    keeps,
    wait,
)
from adp_drills.rig import Rig
from adp_sim.faults import load_faults


def _wrap_tick(rig: Rig) -> None:
    """Brings the wrap half a second near, in jumps small enough to count as advances."""
    firmware = rig.firmware
    for _ in range(3):
        ahead = min((-500 - firmware.state.tick) % TICK_WRAP, TICK_WRAP // 3)
        rig.inject(tick_offset=(firmware.faults.tick_offset + ahead) % TICK_WRAP)
        rig.run(0.05)


def _lose_remote(rig: Rig) -> None:
    """It comes back with its stick still forward, which must not start the walk again."""
    rig.inject(remote_lost=True)
    rig.run(REMOTE_TIMEOUT + 0.3)
    rig.inject(remote_lost=False)
    rig.run(1.0)


def _let_remote_flicker(rig: Rig) -> None:
    for _ in range(2):
        rig.inject(remote_lost=True)
        rig.run(2.5)
        rig.inject(remote_lost=False)
        rig.run(0.025)
    rig.run(1.0)


def _cut_commands(motors: str) -> Drill:
    cut, mend = fault(commands_cut=True, without_commands=motors), fault(commands_cut=False)
    return Drill(f"commands_cut_{motors}", "not_following", cut, 0.6, "damp unheard", mend=mend)


DRILLS = (
    Drill("stop_b", "stop_button", PRESS_STOP, STOP_DEADLINE, mend=LET_GO),
    Drill("stop_select", "stop_button", hold(Button.SELECT), STOP_DEADLINE, mend=LET_GO),
    damps("states_cut", "stale_state", DEAD_DEADLINE, states_cut=True),
    damps("states_corrupt", "stale_state", DEAD_DEADLINE, corrupt_states=1.0),
    damps("long_delay", "stale_state", DEAD_DEADLINE + 0.1, delay=0.1),
    damps("frozen_tick", "frozen_state", DEAD_DEADLINE, frozen_tick=True),
    damps("ever_later_states", "late_state", 1.25, delay_growth=0.1),
    _cut_commands("hold"),
    _cut_commands("limp"),
    Drill(
        "vendors_stop_without_cable",
        None,
        in_turn(fault(states_cut=True, commands_cut=True), hold(teleop.CHORDS[Request.DAMP])),
        STOP_DEADLINE,
        mend=in_turn(wait(0.3), fault(states_cut=False, commands_cut=False), wait(0.1), LET_GO),
    ),
    damps("foreign_writer", "foreign_writer", DEAD_DEADLINE, foreign_writer=True),
    halts("remote_lost", "remote", _lose_remote),
    halts("remote_flickers", "remote", _let_remote_flicker),
    halts("remote_lost_in_halt", None, in_turn(WARM_MOTOR, _lose_remote), says="WARNING remote"),
    halts(
        "late_states",
        "late_state",
        in_turn(fault(delay_growth=0.025), wait(1.8), fault(delay_growth=0)),
    ),
    keeps("tick_wraps", _wrap_tick),
    keeps("poor_link", fault(**load_faults("poor_link").model_dump(exclude_defaults=True))),
)
