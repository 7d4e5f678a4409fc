"""Every drill: where it begins, what goes wrong, and what the robot must see happen."""

import functools
import os
import resource
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from adp_control import launcher
from adp_core import teleop
from adp_core.control_settings import GuardName
from adp_core.guards import REMOTE_TIMEOUT
from adp_core.policy_format import parse_model
from adp_core.slots import NUM_SLOTS
from adp_core.state import TICK_WRAP, Button, Request
from adp_drills.rig import FORWARD, NODE, Activity, Rig
from adp_export.writer import write_policy
from adp_sim.builtin import DEBUG_CHORD
from adp_sim.faults import HEALTHY, Faults, load_faults
from adp_sim.gantry import GantryAction
from adp_sim.push import Push

Action = Callable[[Rig], object]

DEAD_DEADLINE = 0.06
"""Seconds from a dead node or state stream to damping at the motors."""
STOP_DEADLINE = 0.025
"""Seconds from the remote's stop button to damping at the motors."""

KNEE, ANKLE, ELBOW = "left_knee_joint", "right_ankle_roll_joint", "left_elbow_joint"
_NO_HURRY = {"heartbeat_timeout": 20.0, "state_timeout": 20.0}
"""Limits that keep other guards from answering first."""


@dataclass(frozen=True)
class Drill:
    name: str
    guard: GuardName | None
    """The guard that must answer. None if the drill shows that nothing must change."""
    act: Action
    """The time to the reaction counts from its end."""
    deadline: float
    """Seconds. For `keep`, how long the robot is watched."""
    expect: Literal["damp", "damp unheard", "halt", "keep", "stand"] = "damp"
    """`halt` is to stop and keep the balance. `keep` is to go on as at `stage`.

    `damp unheard` is to send damping into a cut cable, and to damp once that is mended.
    """
    stage: Activity = "walk"
    mend: Action | None = None
    """Undoes the fault, after which a damped robot must stay damped."""
    says: str | None = None
    """What the terminal must show, if not the name of the guard."""
    faults: Faults = HEALTHY
    """Those that the robot has from the start."""
    limits: dict[str, float] = field(default_factory=dict)
    rivals: tuple[GuardName, ...] = ()
    """Other guards that see the same fault, and may answer first. They are taken out too."""
    program: str = NODE
    fresh_node: bool = False
    """Whether it leaves the node unfit for another drill."""

    @property
    def guards(self) -> tuple[GuardName, ...]:
        return (self.guard, *self.rivals) if self.guard else ()


def _fault(**faults: Any) -> Action:
    return lambda rig: rig.inject(**faults)


def _signal(number: int) -> Action:
    return lambda rig: rig.node.process.send_signal(number)


def _gantry(action: GantryAction) -> Action:
    return lambda rig: rig.firmware.robot.gantry.do(action)


def _hold(buttons: int, sticks: tuple[float, float, float] = FORWARD) -> Action:
    return lambda rig: rig.hold(buttons, sticks)


def _wait(seconds: float) -> Action:
    return lambda rig: rig.run(seconds)


def _press(request: Request, sticks: tuple[float, float, float] = (0, 0, 0)) -> Action:
    return lambda rig: rig.press(request, sticks)


def _all(*actions: Action) -> Action:
    return lambda rig: [action(rig) for action in actions]


def _push(dv: float, direction: float) -> Action:
    return lambda rig: rig.firmware.robot.push(Push(direction=direction, dv=dv))


def _shove(impulse: float, direction: float) -> Action:
    """N s, as a force on the torso for as long as a person's shove lasts."""
    push = Push(direction=direction, force=impulse / 0.2, duration=0.2)
    return lambda rig: rig.firmware.robot.push(push)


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


def _let_walk_off(rig: Rig) -> None:
    """The robot walks off by itself. Afterwards the stick must not drive it."""
    rig.hold()
    rig.run(10.0, lambda: rig.said("walks off"))
    rig.inject(imu="healthy")
    rig.hold(sticks=FORWARD)
    rig.run(1.0)


def _start_with_limp_policy(rig: Rig) -> None:
    policy, path = rig.policy, rig.folder / "limp.onnx"
    rig.end()
    write_policy(
        parse_model(policy.data),
        path,
        variants=policy.variants,
        command_ranges=policy.command_ranges,
        provenance={},
        stiffness=np.ones(NUM_SLOTS),
        damping=np.zeros(NUM_SLOTS),
        default_pose=policy.default_pose,
    )
    node = rig.start_node(policy=path)
    rig.run(60, lambda: node.closed or "ready" in node.output)
    rig.press(Request.STAND)


def _kill_guardian(rig: Rig) -> None:
    for pid in rig.node.children:
        os.kill(pid, signal.SIGKILL)


def _block_terminal(rig: Rig) -> None:
    rig.node.block_terminal()
    for _ in range(3):
        rig.press(Request.RESET, FORWARD)  # Each is refused, with a line for the terminal.


def _fill_disk(rig: Rig) -> None:
    resource.prlimit(rig.node.process.pid, resource.RLIMIT_FSIZE, (0, 0))


def _stall_subscriber(rig: Rig) -> None:
    listener = rig.start(functools.partial(launcher.start, "adp_drills.listener", []))
    rig.await_start(listener)
    listener.process.send_signal(signal.SIGSTOP)


def _second_node(rig: Rig) -> None:
    second = rig.start_node()
    rig.run(60, lambda: second.closed)


def _take_over(rig: Rig) -> None:
    rig.press(Request.RELEASE)
    rig.run(5.0 * rig.patience, lambda: "is off" in rig.node.output)
    rig.insist(Request.STAND, 3.0)


def _cut_commands(motors: str) -> Drill:
    cut, mend = _fault(commands_cut=True, without_commands=motors), _fault(commands_cut=False)
    return Drill(f"commands_cut_{motors}", "not_following", cut, 0.6, "damp unheard", mend=mend)


_STOP = _hold(Button.B)
_WARM = _fault(casing_temperature={ANKLE: 78})
_STAND = _press(Request.STAND)
_LET_GO = _hold(0)
_WAKE = _signal(signal.SIGCONT)
_FREEZE = _signal(signal.SIGSTOP)
_BUILTIN = load_faults("fresh_robot")
_LIMP = Faults(without_commands="limp")


def _broken(
    name: str, guard: GuardName | None, deadline: float, says: str | None = None, **faults: Any
) -> Drill:
    """A fault that must damp, and whose end must change nothing."""
    healthy = {name: getattr(HEALTHY, name) for name in faults}
    return Drill(name, guard, _fault(**faults), deadline, mend=_fault(**healthy), says=says)


def _halts(name: str, guard: GuardName | None, act: Action, **more: Any) -> Drill:
    return Drill(name, guard, act, more.pop("deadline", 3.0), "halt", **more)


def _keeps(name: str, act: Action, stage: Activity = "walk", **more: Any) -> Drill:
    return Drill(name, more.pop("guard", None), act, 1.5, "keep", stage, **more)


def _exit(name: str, number: int) -> Drill:
    return Drill(name, "exit", _signal(number), DEAD_DEADLINE, says="mode damp")


DRILLS = {
    drill.name: drill
    for drill in (
        Drill("stop_b", "stop_button", _STOP, STOP_DEADLINE, mend=_LET_GO),
        Drill("stop_select", "stop_button", _hold(Button.SELECT), STOP_DEADLINE, mend=_LET_GO),
        _broken("states_cut", "stale_state", DEAD_DEADLINE, states_cut=True),
        _broken("states_corrupt", "stale_state", DEAD_DEADLINE, corrupt_states=1.0),
        _broken("long_delay", "stale_state", DEAD_DEADLINE + 0.1, delay=0.1),
        _broken("frozen_tick", "frozen_state", DEAD_DEADLINE, frozen_tick=True),
        _broken("ever_later_states", "late_state", 1.25, delay_growth=0.1),
        _cut_commands("hold"),
        _cut_commands("limp"),
        Drill(
            "vendors_stop_without_cable",
            None,
            _all(_fault(states_cut=True, commands_cut=True), _hold(teleop.CHORDS[Request.DAMP])),
            STOP_DEADLINE,
            mend=_all(
                _wait(0.3), _fault(states_cut=False, commands_cut=False), _wait(0.1), _LET_GO
            ),
        ),
        _broken("accelerometer_nan", "bad_numbers", DEAD_DEADLINE, imu="accelerometer_nan"),
        # These two also spoil the policy's targets, which damps whichever guards are taken out.
        _broken("imu_nan", None, DEAD_DEADLINE, "DAMPED by bad_numbers", imu="nan"),
        _broken("imu_zeros", None, DEAD_DEADLINE, "DAMPED by bad_numbers", imu="zeros"),
        _broken("imu_frozen", "imu", 0.25, imu="frozen"),
        _broken("imu_jump", "imu", DEAD_DEADLINE, imu="jump"),
        _broken("variant_changes", "variant", DEAD_DEADLINE, variant=2),
        _broken("ankles_as_motors", "mode_pr", DEAD_DEADLINE, mode_pr=1),
        _broken("motor_switched_off", "motor_fault", DEAD_DEADLINE, motors_off=[KNEE]),
        _broken("encoder_jump", "joint_position", 0.12, position_error={ELBOW: 3.0}),
        _broken("runaway_joint", "joint_speed", 0.12, speed_error={ELBOW: 90.0}),
        _broken("leg_motor_fault", "motor_fault", DEAD_DEADLINE, fault_bits={KNEE: 0x200}),
        _broken("dead_knee", "not_following", 0.6, dead_motors=[KNEE]),
        _broken("hot_winding", "heat", 0.6, winding_temperature={KNEE: 125}),
        _broken("hot_casing", "heat", 0.6, casing_temperature={ANKLE: 90}),
        _broken("empty_battery", "battery", 0.7, battery=3),
        _broken("foreign_writer", "foreign_writer", DEAD_DEADLINE, foreign_writer=True),
        Drill(
            "fall", "fall", _all(_gantry("release"), _push(12.0, 180.0)), 1.5, rivals=("unloaded",)
        ),
        Drill("hoisted_in_walk", "unloaded", _all(_gantry("catch"), _gantry("hoist")), 3.0),
        Drill(
            "rope_catch", "unloaded", _all(_gantry("catch"), _push(2.5, 0.0)), 4.0, rivals=("fall",)
        ),
        _halts("warm_motor", "heat", _WARM),
        _halts("sagging_battery", "battery", _fault(battery=21, battery_sag=1.5), deadline=4.0),
        _halts("arm_motor_fault", "motor_fault", _fault(fault_bits={ELBOW: 0x200})),
        _halts("remote_lost", "remote", _lose_remote),
        _halts("remote_flickers", "remote", _let_remote_flicker),
        _halts("remote_lost_in_halt", None, _all(_WARM, _lose_remote), says="WARNING remote"),
        _halts(
            "late_states",
            "late_state",
            _all(_fault(delay_growth=0.025), _wait(1.8), _fault(delay_growth=0)),
        ),
        _halts("imu_tilted", "imu_level", _let_walk_off, faults=Faults(imu="tilted")),
        _halts("stand_from_walk", None, _press(Request.STAND, FORWARD), says="on the spot"),
        _halts(
            "stand_with_drive_button",
            None,
            _hold(teleop.DRIVE_BUTTON | teleop.CHORDS[Request.STAND]),
            says="on the spot",
        ),
        _keeps("shoved_in_stand", _all(_STAND, _wait(2.0), _shove(30.0, 0.0), _wait(1.5))),
        Drill("hoisted_in_stand", None, _all(_STAND, _wait(1.5), _gantry("hoist")), 4.0, "stand"),
        Drill("hoisted_in_halt", None, _all(_WARM, _wait(2.0), _gantry("hoist")), 4.0, "stand"),
        _keeps("garbled_battery", _fault(battery_garbled=True)),
        _keeps(
            "broken_telemetry", _wait(0), says="WARNING telemetry", program="adp_drills.broken_node"
        ),
        _keeps("tick_wraps", _wrap_tick),
        _keeps("poor_link", _fault(**load_faults("poor_link").model_dump(exclude_defaults=True))),
        _keeps("hard_push", _all(_gantry("release"), _push(3.0, 90.0), _wait(1.5))),
        _keeps("hard_shove", _all(_shove(60.0, 180.0), _wait(1.5))),
        _keeps("chord_with_stick", _press(Request.STAND, FORWARD), "passive", says="sticks"),
        _keeps("fault_before_takeover", _all(_STOP, _fault(imu="nan")), "passive"),
        _keeps(
            "wrong_variant",
            _all(_fault(variant=2), _press(Request.STAND)),
            "passive",
            guard="variant",
            says="variant (mode_machine) 2",
        ),
        _keeps(
            "other_writer_first",
            _all(_fault(foreign_writer=True), _wait(0.3), _press(Request.STAND)),
            "passive",
            guard="foreign_writer",
            says="something else is writing",
        ),
        _keeps(
            "stand_while_kneeling",
            _all(_gantry("slacken"), _wait(3.5), _STAND),
            "passive",
            guard="unloaded",
            says="legs are folded",
        ),
        _keeps(
            "release_on_feet",
            _all(_STAND, _wait(2.2), _gantry("lower"), _wait(2.0), _press(Request.RELEASE)),
            "passive",
            guard="unloaded",
            says="release refused: the legs",
            faults=_BUILTIN,
        ),
        _keeps(
            "unfit_policy", _start_with_limp_policy, "passive", says="it fails", fresh_node=True
        ),
        _keeps(
            "walk_while_hanging",
            _all(_wait(2.0), _press(Request.WALK)),
            "stand",
            guard="unloaded",
            says="lower the robot",
        ),
        Drill(
            "dead_motor_in_stand",
            "not_following",
            _fault(dead_motors=[ELBOW]),
            3.0,
            stage="stand",
            says=ELBOW,
        ),
        _keeps("second_node", _second_node, says="another control node"),
        _keeps("stalled_subscriber", _stall_subscriber),
        _keeps("blocked_terminal", _block_terminal),
        _keeps("full_disk", _fill_disk, says="WARNING log", fresh_node=True),
        _halts("guardian_killed", "guardian", _kill_guardian, fresh_node=True),
        Drill("node_killed", "guardian", _signal(signal.SIGKILL), DEAD_DEADLINE, says="has died"),
        Drill(
            "node_killed_limp",
            "guardian",
            _signal(signal.SIGKILL),
            DEAD_DEADLINE,
            says="has died",
            faults=_LIMP,
        ),
        Drill("node_stopped", "guardian", _FREEZE, DEAD_DEADLINE, mend=_WAKE, says="sign of life"),
        Drill(
            "stop_while_node_hangs",
            "stop_button",
            _all(_FREEZE, _STOP),
            STOP_DEADLINE,
            mend=_all(_LET_GO, _WAKE),
            says="did not answer the stop",
            limits=_NO_HURRY,
        ),
        Drill(
            "late_step",
            "late_step",
            _all(_FREEZE, lambda rig: rig.run(0.1 * rig.patience), _WAKE),
            STOP_DEADLINE,
            limits=_NO_HURRY,
        ),
        _exit("ctrl_c", signal.SIGINT),
        _exit("terminated", signal.SIGTERM),
        _exit("terminal_closed", signal.SIGHUP),
        _keeps("killed_before_takeover", _signal(signal.SIGKILL), "passive"),
        _keeps("exit_before_takeover", _signal(signal.SIGINT), "passive", faults=_BUILTIN),
        _keeps("builtin_running", _STAND, "passive", says="THE ROBOT MAY MOVE", faults=_BUILTIN),
        Drill("takeover", None, _take_over, 0.1, "stand", "passive", faults=_BUILTIN),
        Drill(
            "takeover_from_builtin_walk",
            None,
            _all(
                _STAND,
                _wait(1.0),
                _press(Request.WALK),
                _wait(0.5),
                _press(Request.DAMP),
                _wait(2.0),
                _take_over,
            ),
            0.1,
            "stand",
            "passive",
            faults=_BUILTIN,
        ),
        Drill(
            "takeover_in_debug_mode",
            None,
            _all(
                _press(Request.DAMP),
                _hold(DEBUG_CHORD, (0, 0, 0)),
                _wait(1.0),
                lambda rig: rig.insist(Request.STAND, 3.0),
            ),
            0.1,
            "stand",
            "passive",
            faults=_BUILTIN,
        ),
    )
}
