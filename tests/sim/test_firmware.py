"""The bridge's robot is as strict as a real one, and its torques tell the load on its legs."""

import numpy as np
import pytest

from adp_core import g1, posture
from adp_core.constants import GRAVITY
from adp_core.errors import AdpError
from adp_core.state import MotorCommand
from adp_hardware import wire
from adp_sim.bridge import Bridge
from adp_sim.faults import Faults, load_faults
from adp_sim.firmware import Firmware
from adp_sim.robot import SimRobot

STAND = MotorCommand(g1.STANDARD.pose, g1.STANDARD.stand_stiffness, g1.STANDARD.stand_damping)
GOOD = wire.encode_command(STAND, 5)


def hanging(**faults):
    return Firmware(SimRobot(hanging=True), Faults(**faults))


def run(firmware, seconds):
    return [packet for _ in range(round(seconds * 500)) for packet in firmware.step()]


@pytest.mark.parametrize(
    "packet",
    [
        GOOD[:-1] + bytes([GOOD[-1] ^ 1]),
        wire.encode_command(STAND, 11),
        wire.encode_command(
            MotorCommand(
                np.full(29, np.nan), g1.STANDARD.stand_stiffness, g1.STANDARD.stand_damping
            ),
            5,
        ),
    ],
)
def test_a_wrong_command_is_ignored(packet):
    firmware = hanging()
    firmware.receive(packet)
    firmware.step()
    assert (firmware.command, firmware.ignored) == (None, 1)
    firmware.receive(GOOD)
    firmware.step()
    assert firmware.command.stiffness.tolist() == g1.STANDARD.stand_stiffness.tolist()


@pytest.mark.parametrize("motors", ["hold", "limp"])
def test_motors_hold_or_go_limp_when_commands_stop(motors):
    firmware = hanging(without_commands=motors)
    firmware.receive(GOOD)
    state = wire.decode_state(run(firmware, 0.3)[-1], 0.0)
    assert state.joint_torque.any() == (motors == "hold")


def test_states_come_at_500_hz_through_the_wrap_and_faults_begin_on_time():
    packets = run(hanging(tick_offset=2**32 - 7), 0.01)
    assert [wire.decode_state(p, 0.0).tick for p in packets] == [
        2**32 - 5,
        2**32 - 3,
        2**32 - 1,
        1,
        3,
    ]
    assert len(run(hanging(start=0.1, states_cut=True), 0.2)) == 50


def test_the_builtin_controller_holds_the_robot_until_it_is_released():
    firmware = Firmware(SimRobot(hanging=True), load_faults("fresh_robot"))
    run(firmware, 0.1)
    assert firmware.state.joint_torque.any()
    firmware.release_builtin()
    run(firmware, 0.01)
    assert not firmware.state.joint_torque.any()


@pytest.mark.parametrize("bend", [0.4, 0.669, 1.2])
def test_the_load_from_torques_agrees_with_mujocos_contact_forces(bend):
    pose = g1.STANDARD.pose.copy()
    pose[g1.STANDARD.joints_of("hip_pitch", "knee", "ankle_pitch")] = (
        np.tile([-0.47, 1, -0.53], 2) * bend
    )
    robot, command = (
        SimRobot(pose=pose, hanging=True),
        MotorCommand(pose, g1.STANDARD.stand_stiffness, g1.STANDARD.stand_damping),
    )
    shares = []
    for action in ("hoist", "lower"):
        robot.gantry.do(action)
        robot.step(command, 100)
        for _ in range(10):
            robot.step(command, 100)
        shares.append(robot.foot_forces[:, 2].sum() / (g1.STANDARD.mass * GRAVITY))
        assert posture.leg_load(robot.sense()) == pytest.approx(shares[-1], abs=0.1)
    assert shares[0] == 0 and shares[1] > 0.5


def test_the_bridge_never_takes_the_robots_domain():
    with pytest.raises(AdpError, match="domain 0"):
        Bridge(hanging(), 0)
