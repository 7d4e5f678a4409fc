"""The simulated G1 as seen from its cable: packets in, packets out, and as strict as the robot."""

import dataclasses
from collections import deque
from collections.abc import Mapping

import mujoco
import numpy as np

from adp_core import g1
from adp_core.constants import Array
from adp_core.slots import SLOT_NAMES
from adp_core.state import TICK_WRAP, MotorCommand, Remote, RobotState
from adp_hardware import wire
from adp_sim.faults import HEALTHY, Faults
from adp_sim.robot import SimRobot

COMMAND_TIMEOUT = 0.1
"""Seconds without a command after which motors that go limp do so."""
OTHERS_COMMAND = MotorCommand(
    g1.STANDARD.pose, g1.STANDARD.stand_stiffness / 2, g1.STANDARD.stand_damping
)
"""What the built-in controller and a foreign writer send."""

_IMU_JUMP = np.array([0.0, 0.6, 0.0])
_CHECKED_BYTE = -5
"""The last one before the CRC: a wrong bit in padding would do no harm."""


class _Cable:
    """One direction of the link."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._in_transit: deque[tuple[float, bytes]] = deque()

    def put(self, packet: bytes, now: float, faults: Faults, corruption: float) -> None:
        lost, corrupt, late = self._rng.random(3).tolist()
        if corrupt < corruption and len(packet) >= -_CHECKED_BYTE:
            damaged = bytearray(packet)
            damaged[_CHECKED_BYTE] ^= 1
            packet = bytes(damaged)
        if lost >= faults.loss:
            self._in_transit.append((now + faults.delay + late * faults.jitter, packet))

    def arrivals(self, now: float) -> list[bytes]:
        packets = []
        while self._in_transit and self._in_transit[0][0] <= now:
            packets.append(self._in_transit.popleft()[1])
        return packets


class Firmware:
    def __init__(self, robot: SimRobot, faults: Faults = HEALTHY, seed: int = 0) -> None:
        self.robot = robot
        self.remote = Remote()
        """What the operator's hands do."""
        self.command: MotorCommand | None = None
        """What the motors follow. None while they are limp."""
        self.accepted = self.ignored = 0
        """Commands from the cable so far."""
        self.builtin_running = False
        rng = np.random.default_rng(seed)
        self._inward, self._outward = _Cable(rng), _Cable(rng)
        self._commanded_at = self._faults_at = 0.0
        self.faults, self._coming = HEALTHY, faults if faults.start else None
        self.state = robot.sense()
        """The last one reported."""
        self.inject(HEALTHY if faults.start else faults)
        self.state = self._report()

    def inject(self, faults: Faults) -> None:
        """Misbehave as `faults` says from now on."""
        if faults.builtin_controller != self.faults.builtin_controller:
            self.builtin_running = faults.builtin_controller
        self.faults, self._faults_at = faults, self.robot.time
        alive = [name not in faults.dead_motors for name in self.robot.build.joint_names]
        self.robot.drives.set_strength(self.robot.conditions.strength * alive)

    def release_builtin(self) -> None:
        self.builtin_running = False

    @property
    def variant(self) -> int:
        return self.robot.conditions.variant if self.faults.variant is None else self.faults.variant

    @property
    def battery(self) -> float | None:
        if self.faults.battery is None:
            return None
        lost = self.faults.battery_sag * (self.robot.time - self._faults_at)
        return max(self.faults.battery - lost, 0.0)

    def receive(self, packet: bytes) -> None:
        if not self.faults.commands_cut:
            self._inward.put(packet, self.robot.time, self.faults, self.faults.corrupt_commands)

    def step(self) -> list[bytes]:
        """Advance by one physics step, and return the state packets that leave the cable."""
        now = self.robot.time
        if self._coming is not None and now >= self._coming.start:
            self.inject(self._coming)
            self._coming = None
        if self.builtin_running:
            self.command = OTHERS_COMMAND
        elif self.command is OTHERS_COMMAND or (
            self.faults.without_commands == "limp" and now - self._commanded_at > COMMAND_TIMEOUT
        ):
            self.command = None
        for packet in self._inward.arrivals(now):
            self._obey(packet)
        self.robot.step(self.command)
        self.state = self._report()
        if not self.faults.states_cut:
            packet = wire.encode_state(self.state)
            self._outward.put(packet, self.robot.time, self.faults, self.faults.corrupt_states)
        return self._outward.arrivals(self.robot.time)

    def _obey(self, packet: bytes) -> None:
        try:
            command, variant = wire.decode_command(packet)
        except wire.CorruptPacket:
            self.ignored += 1
            return
        values = (command.joint_target, command.stiffness, command.damping, command.torque)
        if variant != self.variant or not np.isfinite(values).all():
            self.ignored += 1
            return
        self.command, self._commanded_at = command, self.robot.time
        self.accepted += 1

    def _report(self) -> RobotState:
        state, faults = self.robot.sense(), self.faults
        return dataclasses.replace(
            state,
            tick=(
                self.state.tick
                if faults.frozen_tick
                else (state.tick + faults.tick_offset) % TICK_WRAP
            ),
            joint_pos=_plus(state.joint_pos, faults.position_error),
            joint_vel=_plus(state.joint_vel, faults.speed_error),
            casing_temperature=_with(state.casing_temperature, faults.casing_temperature),
            winding_temperature=_with(state.winding_temperature, faults.winding_temperature),
            motor_fault=_with(state.motor_fault, faults.fault_bits),
            variant=self.variant,
            remote=None if faults.remote_lost else self.remote,
            battery=self.battery,
            **self._imu(state),
        )

    def _imu(self, state: RobotState) -> dict:
        fault, names = self.faults.imu, ("quaternion", "gyro", "accelerometer")
        if fault == "frozen":
            return {name: getattr(self.state, name) for name in names}
        if fault in ("nan", "zeros"):
            return {
                name: getattr(state, name) * (np.nan if fault == "nan" else 0) for name in names
            }
        if fault == "jump":
            quaternion = state.quaternion.copy()
            mujoco.mju_quatIntegrate(quaternion, _IMU_JUMP, 1.0)
            return {"quaternion": quaternion}
        return {}


def _with(values: np.ndarray, changes: Mapping[str, float]) -> np.ndarray:
    if changes:
        values = values.copy()
        values[[SLOT_NAMES.index(name) for name in changes]] = list(changes.values())
    return values


def _plus(values: Array, errors: Mapping[str, float]) -> Array:
    return values + _with(np.zeros_like(values), errors) if errors else values
