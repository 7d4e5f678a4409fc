"""Our fixed layouts against the SDK's own codec and CRC."""

import struct

import numpy as np
import pytest
from unitree_sdk2py.idl.default import unitree_hg_msg_dds__LowCmd_, unitree_hg_msg_dds__LowState_
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowState_
from unitree_sdk2py.utils.crc import CRC

from adp_core.state import Button, MotorCommand, Remote
from adp_hardware import wire


def floats(rng, *shape):
    return rng.normal(size=shape).astype(np.float32).astype(float)


def sdk_state(rng):
    """Every field is filled, those that we ignore too: the CRC covers them."""
    message = unitree_hg_msg_dds__LowState_()
    message.version, message.mode_machine, message.tick = [7, 9], 11, int(rng.integers(2**32))
    imu = message.imu_state
    imu.quaternion, imu.temperature = floats(rng, 4).tolist(), 41
    imu.gyroscope, imu.accelerometer, imu.rpy = floats(rng, 3, 3).tolist()
    for motor in message.motor_state:
        motor.q, motor.dq, motor.ddq, motor.tau_est, motor.vol = floats(rng, 5).tolist()
        motor.mode, motor.temperature = 1, rng.integers(-20, 130, 2).tolist()
        motor.motorstate, *motor.reserve = rng.integers(2**32, size=5).tolist()
    remote = struct.pack("<2xH5f16x", Button.L2 | Button.UP, 0.25, -0.5, 0.125, 0.0, 0.75)
    message.wireless_remote = list(remote)
    message.crc = CRC().Crc(message)
    return message


@pytest.mark.parametrize("seed", range(5))
def test_command_bytes_and_crc_equal_the_sdks(seed):
    q, kp, kd, tau = floats(np.random.default_rng(seed), 4, 29)
    message = unitree_hg_msg_dds__LowCmd_()
    message.mode_machine = 13
    for motor, *values in zip(message.motor_cmd, q, kp, kd, tau, strict=False):
        motor.mode, (motor.q, motor.kp, motor.kd, motor.tau) = 1, values
    message.crc = CRC().Crc(message)
    assert wire.encode_command(MotorCommand(q, kp, kd, tau), 13) == message.serialize()


def test_a_command_is_read_as_the_motors_apply_it():
    message = unitree_hg_msg_dds__LowCmd_()
    for motor, mode in zip(message.motor_cmd, (1, 0), strict=False):
        motor.mode, motor.q, motor.dq, motor.tau, motor.kp, motor.kd = mode, 0.5, 2.0, 1.0, 40, 3
    message.crc = CRC().Crc(message)
    command, _ = wire.decode_command(message.serialize())
    assert command.stiffness[:2].tolist() == [40, 0]
    assert command.torque[:2].tolist() == [1 + 3 * 2, 0]


def test_the_sdks_state_is_read():
    message = sdk_state(np.random.default_rng(0))
    state = wire.decode_state(message.serialize(), 1.5)
    motors = message.motor_state[:29]
    assert (state.tick, state.variant) == (message.tick, 11)
    assert state.quaternion.tolist() == message.imu_state.quaternion
    assert state.gyro.tolist() == message.imu_state.gyroscope
    assert state.accelerometer.tolist() == message.imu_state.accelerometer
    assert state.joint_pos.tolist() == [m.q for m in motors]
    assert state.joint_vel.tolist() == [m.dq for m in motors]
    assert state.joint_torque.tolist() == [m.tau_est for m in motors]
    assert state.casing_temperature.tolist() == [m.temperature[0] for m in motors]
    assert state.winding_temperature.tolist() == [m.temperature[1] for m in motors]
    assert state.motor_fault.tolist() == [m.motorstate for m in motors]
    assert state.remote == Remote(Button.L2 | Button.UP, (0.75, -0.25, 0.5))


def test_state_bytes_and_crc_equal_the_sdks():
    state = wire.decode_state(sdk_state(np.random.default_rng(1)).serialize(), 0.0)
    packet = wire.encode_state(state)
    message = LowState_.deserialize(packet)
    assert message.crc == CRC().Crc(message)
    assert message.serialize() == packet
    assert [m.q for m in message.motor_state[:29]] == state.joint_pos.tolist()
    assert wire.decode_state(packet, 0.0).remote == state.remote


def test_a_flipped_bit_is_caught_unless_it_is_in_padding():
    packet = sdk_state(np.random.default_rng(2)).serialize()
    clean, survivors = wire.encode_state(wire.decode_state(packet, 0.0)), 0
    for at in range(4, len(packet)):
        damaged = packet[:at] + bytes([packet[at] ^ 0x10]) + packet[at + 1 :]
        try:
            assert wire.encode_state(wire.decode_state(damaged, 0.0)) == clean
            survivors += 1
        except wire.CorruptPacket:
            pass
    assert survivors == 2 + 1 + 34 * 3


@pytest.mark.parametrize("packet", [b"", b"\x00\x01\x00\x00", bytes(2092)])
def test_other_bytes_are_refused(packet):
    with pytest.raises(wire.CorruptPacket):
        wire.decode_state(packet, 0.0)
