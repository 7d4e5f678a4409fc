"""The bytes of `rt/lowstate` and `rt/lowcmd`, read and written as fixed layouts.

The SDK's own codec walks through every field in Python, which is too slow for 1,000 states a
second. A packet is a CDR header and the vendor's C struct, except that CDR pads less before the
first motor. The CRC covers the C struct with its padding zeroed.
"""

import math
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from adp_core import frames
from adp_core.slots import NUM_SLOTS
from adp_core.state import ImuReadings, MotorCommand, Remote, RobotState

STATE_TOPIC, COMMAND_TOPIC, BATTERY_TOPIC = "rt/lowstate", "rt/lowcmd", "rt/lf/bmsstate"

_SLOTS = 35
_JOINTS = slice(0, NUM_SLOTS)
_HEADER = b"\x00\x01\x00\x00"
"""Version 1 of CDR, little-endian, and no options."""
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
# Header, buttons, lx, rx, ry, the analogue L2 and ly.
_REMOTE = struct.Struct("<2sH5f16x")
_REMOTE_HEADER = b"\x55\x51"
"""Any bytes but zeros would do: they tell an idle remote from a lost one."""


class CorruptPacket(Exception):
    """A packet with the wrong length, encoding or CRC."""


class UnsignedPacket(CorruptPacket):
    """A packet whose sender has left the CRC at zero."""


def crc(data: bytes) -> int:
    """The vendor's CRC: unreflected, over little-endian words. zlib's is its mirror image."""
    return _crc_of_mirrored(_mirrored(np.frombuffer(data, "<u4")))


def _mirrored(words: np.ndarray) -> bytes:
    return words.byteswap().tobytes().translate(_REVERSED_BITS)


def _crc_of_mirrored(data: bytes | memoryview) -> int:
    mirrored = zlib.crc32(data) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_REVERSED_BITS), "big")


class _Layout:
    """Converts between packets and one C struct, which has `motors` and ends in its CRC."""

    def __init__(self, fields: list[tuple]) -> None:
        self.dtype = np.dtype(fields, align=True)
        self._motors_at = self.dtype.fields["motors"][1]  # type: ignore[index]
        self._mask = np.frombuffer(_used_bytes(self.dtype), np.uint8)

    def blank(self) -> np.ndarray:
        return np.zeros((), self.dtype)

    def pack(self, record: np.ndarray) -> bytes:
        data, at = record.tobytes()[:-4], self._motors_at
        checksum = crc(data).to_bytes(4, "little")
        return b"".join((_HEADER, data[: at - 2], data[at : at + 2], data[at + 4 :], checksum))

    def pack_many(self, records: np.ndarray) -> list[bytes]:
        # A copy that NumPy has made of a record can have anything in its padding.
        return list(map(self.pack, records.view(np.uint8).reshape(len(records), -1) & self._mask))

    def unpack(self, packet: bytes) -> np.ndarray:
        if len(packet) != self.dtype.itemsize or packet[:2] != _HEADER[:2]:
            raise CorruptPacket(f"{len(packet)} bytes with header {packet[:2].hex()}")
        body, at = packet[len(_HEADER) :], self._motors_at
        data = b"".join((body[: at - 2], bytes(2), body[at - 2 : at], bytes(2), body[at:]))
        clean = np.frombuffer(data, np.uint8) & self._mask
        if crc(clean[:-4].tobytes()) != int.from_bytes(packet[-4:], "little"):
            raise CorruptPacket("wrong CRC") if any(packet[-4:]) else UnsignedPacket("no CRC")
        return clean.view(self.dtype).reshape(())

    def unpack_many(self, packets: Sequence[bytes]) -> tuple[np.ndarray, NDArray[np.bool_]]:
        raw = np.frombuffer(b"".join(packets), np.uint8).reshape(-1, self.dtype.itemsize)
        data, at = raw.copy(), self._motors_at
        data[:, : at - 2], data[:, at : at + 2] = raw[:, 4 : at + 2], raw[:, at + 2 : at + 4]
        data &= self._mask
        records = data.view(self.dtype)[:, 0]
        mirrored, size = memoryview(_mirrored(data.view("<u4"))), self.dtype.itemsize
        sums = [_crc_of_mirrored(mirrored[at : at + size - 4]) for at in range(0, data.size, size)]
        return records, np.array(sums) == records["crc"]


def _used_bytes(dtype: np.dtype) -> bytes:
    """0xFF for each byte of `dtype` that holds a value, and 0 for padding."""
    if dtype.subdtype is not None:
        return _used_bytes(dtype.base) * math.prod(dtype.shape)
    if dtype.fields is None:
        return b"\xff" * dtype.itemsize
    used = bytearray(dtype.itemsize)
    for field, offset, *_ in dtype.fields.values():
        used[offset : offset + field.itemsize] = _used_bytes(field)
    return bytes(used)


def _floats(*names: str) -> list[tuple]:
    return [(name, "<f4") for name in names]


_END = [("reserve", "<u4", 4), ("crc", "<u4")]
_MOTOR_COMMAND = [("mode", "u1"), *_floats("q", "dq", "tau", "kp", "kd"), ("reserve", "<u4")]
_MOTOR_STATE = [
    ("mode", "u1"),
    *_floats("q", "dq", "ddq", "tau_est"),
    ("temperature", "<i2", 2),
    ("vol", "<f4"),
    ("sensor", "<u4", 2),
    ("motorstate", "<u4"),
    ("reserve", "<u4", 4),
]
_COMMAND = _Layout(
    [("mode_pr", "u1"), ("mode_machine", "u1"), ("motors", _MOTOR_COMMAND, _SLOTS), *_END]
)
_STATE = _Layout(
    [
        ("version", "<u4", 2),
        ("mode_pr", "u1"),
        ("mode_machine", "u1"),
        ("tick", "<u4"),
        ("quaternion", "<f4", 4),
        ("gyroscope", "<f4", 3),
        ("accelerometer", "<f4", 3),
        ("rpy", "<f4", 3),
        ("imu_temperature", "<i2"),
        ("motors", _MOTOR_STATE, _SLOTS),
        ("remote", "u1", _REMOTE.size),
        *_END,
    ]
)
STATE_BYTES = _STATE.dtype.itemsize
_IMU_START = np.dtype(_STATE.dtype.descr[: _STATE.dtype.descr.index(("rpy", "<f4", (3,)))])
"""The part of a state up to the accelerometer, in which packet and struct are alike."""


def encode_command(command: MotorCommand, variant: int) -> bytes:
    """A command for a robot whose `mode_machine` is `variant`. It enables only motors in use."""
    record = _COMMAND.blank()
    record["mode_machine"] = variant
    motors = record["motors"][_JOINTS]
    motors["mode"] = (command.stiffness != 0) | (command.damping != 0) | (command.torque != 0)
    motors["q"], motors["tau"] = command.joint_target, command.torque
    motors["kp"], motors["kd"] = command.stiffness, command.damping
    return _COMMAND.pack(record)


def decode_command(packet: bytes) -> tuple[MotorCommand, int]:
    """The command as the motors apply it, and the `mode_machine` that it is for.

    A speed target becomes part of the torque, and a motor that is not enabled gets zeros.
    """
    record = _COMMAND.unpack(packet)
    if record["mode_pr"]:
        raise CorruptPacket("it addresses the linkages' own motors, not pitch and roll")
    motors = record["motors"][_JOINTS]
    q, dq, tau, kp, kd = (
        np.where(motors["mode"] == 1, motors[name].astype(float), 0.0)
        for name in ("q", "dq", "tau", "kp", "kd")
    )
    return MotorCommand(q, kp, kd, tau + kd * dq), int(record["mode_machine"])


def encode_state(state: RobotState) -> bytes:
    record = _STATE.blank()
    record["mode_machine"], record["tick"] = state.variant, state.tick
    record["mode_pr"] = state.mode_pr
    record["quaternion"], record["rpy"] = state.quaternion, frames.roll_pitch_yaw(state.quaternion)
    record["gyroscope"], record["accelerometer"] = state.gyro, state.accelerometer
    motors = record["motors"][_JOINTS]
    motors["mode"] = state.motor_enabled
    motors["q"], motors["dq"] = state.joint_pos, state.joint_vel
    motors["tau_est"], motors["motorstate"] = state.joint_torque, state.motor_fault
    motors["temperature"][:, 0] = state.casing_temperature
    motors["temperature"][:, 1] = state.winding_temperature
    if state.remote is not None:
        forward, left, turn = state.remote.sticks
        data = _REMOTE.pack(_REMOTE_HEADER, state.remote.buttons, -left, -turn, 0, 0, forward)
        record["remote"] = np.frombuffer(data, np.uint8)
    return _STATE.pack(record)


def decode_state(packet: bytes, time: float, battery: float | None = None) -> RobotState:
    """The state in a packet that arrived at `time`. The battery has a topic of its own."""
    record = _STATE.unpack(packet)
    motors = record["motors"][_JOINTS]
    temperatures = motors["temperature"].astype(float)
    return RobotState(
        time=time,
        tick=int(record["tick"]),
        quaternion=record["quaternion"].astype(float),
        gyro=record["gyroscope"].astype(float),
        accelerometer=record["accelerometer"].astype(float),
        joint_pos=motors["q"].astype(float),
        joint_vel=motors["dq"].astype(float),
        joint_torque=motors["tau_est"].astype(float),
        casing_temperature=temperatures[:, 0],
        winding_temperature=temperatures[:, 1],
        motor_fault=motors["motorstate"].copy(),
        motor_enabled=motors["mode"] != 0,
        mode_pr=int(record["mode_pr"]),
        variant=int(record["mode_machine"]),
        remote=decode_remote(record["remote"].tobytes()),
        battery=battery,
    )


def decode_states(packets: Sequence[bytes]) -> tuple[np.ndarray, NDArray[np.bool_]]:
    """Many packets of `STATE_BYTES` as one record array, and which of them have the right CRC."""
    return _STATE.unpack_many(packets)


def imu_readings(packets: Sequence[bytes]) -> ImuReadings:
    """Those of all state packets of the right length. To be quick, it checks no CRC."""
    part = slice(len(_HEADER), len(_HEADER) + _IMU_START.itemsize)
    data = b"".join([packet[part] for packet in packets if len(packet) == STATE_BYTES])
    rows = np.frombuffer(data, _IMU_START)
    return ImuReadings(rows["tick"], rows["quaternion"], rows["accelerometer"])


def encode_states(records: np.ndarray) -> list[bytes]:
    """The packets of records from `decode_states`, with new CRCs."""
    return _STATE.pack_many(records)


def decode_remote(data: bytes) -> Remote | None:
    if not any(data):
        return None
    _, buttons, lx, rx, _, _, ly = _REMOTE.unpack(data)
    return Remote(buttons, (ly, -lx, -rx))
