"""What the G1's IMU and motors report, with noise and bias."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from adp_core import g1
from adp_core.g1 import Array
from adp_core.state import TICK_PERIOD, TICK_WRAP, RobotState
from adp_sim.conditions import Conditions
from adp_sim.world import PHYSICS_STEP

IMU_POSITION = (0.04525, 0.0, -0.08339)
"""m, in the pelvis frame: the URDF's `imu_in_pelvis`."""

_N = g1.NUM_JOINTS
_TILT, _GYRO, _ACCELEROMETER = slice(0, 3), slice(3, 6), slice(6, 9)
_POS, _VEL, _TORQUE = (slice(9 + i * _N, 9 + (i + 1) * _N) for i in range(3))


class Sensors:
    def __init__(self, conditions: Conditions, rng: np.random.Generator) -> None:
        self._rng, self._variant = rng, conditions.variant
        c = conditions
        imu = np.repeat([c.attitude_noise, c.gyro_noise, c.accelerometer_noise], 3)
        joints = np.repeat([c.joint_pos_noise, c.joint_vel_noise, c.torque_noise], _N)
        self._spread = np.concatenate([imu, joints])
        self._noisy = bool(self._spread.any())
        axis = rng.uniform(0, 2 * math.pi)
        self.encoder_offsets: Array = c.encoder_offset * rng.choice([-1.0, 1.0], _N)
        """rad that each encoder reads too much."""
        self._bias = np.zeros_like(self._spread)
        self._bias[_TILT] = math.radians(c.imu_bias) * np.array([math.cos(axis), math.sin(axis), 0])
        self._bias[_POS] = self.encoder_offsets

    def read(
        self, time: float, qpos: Array, qvel: Array, previous_qvel: Array, torque: Array
    ) -> RobotState:
        """`previous_qvel` is that of one physics step earlier."""
        values = self._bias.copy()
        if self._noisy:
            values += self._spread * self._rng.standard_normal(len(values))
        quaternion = qpos[3:7].copy()
        mujoco.mju_quatIntegrate(quaternion, values[_TILT], 1.0)
        return RobotState(
            time=time,
            tick=round(time / TICK_PERIOD) % TICK_WRAP,
            quaternion=quaternion,
            gyro=values[_GYRO] + qvel[3:6],
            accelerometer=values[_ACCELEROMETER] + _specific_force(qpos, qvel, previous_qvel),
            joint_pos=values[_POS] + qpos[7:],
            joint_vel=values[_VEL] + qvel[6:],
            joint_torque=values[_TORQUE] + torque,
            variant=self._variant,
        )


def _specific_force(qpos: Array, qvel: Array, previous_qvel: Array) -> tuple[float, float, float]:
    """Mean acceleration of the IMU over the last step, less gravity, in the pelvis frame.

    It comes from the change of velocity, since MuJoCo's `qacc` leaves out the implicit damping.
    """
    ax, ay, az, *alpha = ((qvel[:6] - previous_qvel[:6]) / PHYSICS_STEP).tolist()
    w, *axis = qpos[3:7].tolist()
    omega = qvel[3:6].tolist()
    world = (ax, ay, az + g1.GRAVITY)
    once = _cross(axis, world)
    twice = _cross(axis, once)
    tangential = _cross(alpha, IMU_POSITION)
    centripetal = _cross(omega, _cross(omega, IMU_POSITION))
    x, y, z = (
        world[i] + 2 * (twice[i] - w * once[i]) + tangential[i] + centripetal[i] for i in range(3)
    )
    return x, y, z


def _cross(a: Sequence[float], b: Sequence[float]) -> tuple[float, float, float]:
    # On three numbers this is twenty times as fast as NumPy's.
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
