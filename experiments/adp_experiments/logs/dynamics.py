"""Rigid-body dynamics of the sensed motion, with Pinocchio.

The G1 has no force sensor. But each leg has six motors, whose torques tell the wrench on its foot.
Whatever the feet do not explain of the robot's acceleration is an outside force.
"""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from adp_core.build import Build
from adp_core.constants import Array
from adp_core.urdf import sole_points, urdf_text

_BASE = 6
"""Rows of the floating base in the equations of motion."""
_SLIDING_SPEED = 0.3
"""rad/s above which a gear's dry friction has its full size. The speeds' noise is near it."""

_NEAR_STOP = 0.02
"""rad from the end of its range within which a joint may be leaning on its stop."""

# Standard deviations. All but the first matter only where the torques leave a force open: along a
# straight knee, or across a joint on its stop.
_TORQUE_ERROR, _STOP_TORQUE = 2.0, 300.0
"""N m."""
_FOOT_WRENCH = (1000.0, 1000.0, 3000.0, 100.0, 200.0, 100.0)
_OUTSIDE_WRENCH = (300.0, 300.0, 300.0, 25.0, 25.0, 25.0)
"""N, and N m about the chest."""


@dataclass(frozen=True)
class Sensed:
    """Evenly spaced readings. Vectors are in the pelvis frame."""

    rotation: Array
    """From the pelvis frame to the world's."""
    gyro: Array
    gyro_rate: Array
    accelerometer: Array
    joint_pos: Array
    joint_vel: Array
    joint_acc: Array
    joint_torque: Array


@dataclass(frozen=True)
class Dynamics:
    """In the world frame unless noted. Velocities are relative to the pelvis's origin.

    A force is the sum of three parts, on its last axis: those of the URDF's masses, of the motors'
    torques and of the published gear friction. So the first and last can be scaled afterwards.
    """

    foot_wrench: Array
    """(row, foot, 6, part): N and N m of the floor on each foot, in that foot's own frame."""
    foot_forces: Array
    outside_force: Array
    """(row, 3, part), N."""
    foot_rotation: Array
    height: Array
    """m, of the pelvis above the lowest point of the soles."""
    foot_twist: Array
    """(row, foot, 6): m/s and rad/s, in the foot's own frame."""
    com_velocity: Array
    angular_momentum: Array
    """kg m^2/s about the centre of mass."""


class Body:
    """The rigid-body model of a build. Joint arrays have the build's own joints."""

    def __init__(self, build: Build) -> None:
        self.build, self.imu = build, np.array(build.imu_position)
        self._model = model = pin.buildModelFromXML(urdf_text(build), pin.JointModelFreeFlyer())
        # The accelerometer's reading includes gravity already.
        model.gravity = pin.Motion.Zero()
        self._data = model.createData()
        self._feet = [model.frames[model.getFrameId(link)].parentJoint for link in build.foot_links]
        self.mass: float = pin.computeTotalMass(model)
        points = sole_points(build)
        self.sole: tuple[Array, Array] = points.min(axis=0), points.max(axis=0)
        """m: two opposite corners of the sole, in the foot's frame."""

    def solve(self, sensed: Sensed) -> Dynamics:
        count, model, data = len(sensed.gyro), self._model, self._data
        centripetal = np.cross(sensed.gyro, np.cross(sensed.gyro, self.imu))
        specific_force = sensed.accelerometer - np.cross(sensed.gyro_rate, self.imu) - centripetal
        q = np.hstack([np.tile(pin.neutral(model)[:7], (count, 1)), sensed.joint_pos])
        v = np.hstack([np.zeros((count, 3)), sensed.gyro, sensed.joint_vel])
        a = np.hstack([specific_force, sensed.gyro_rate, sensed.joint_acc])

        torques, momentum = np.empty((count, model.nv)), np.empty((count, 6))
        jacobian, pose = np.empty((count, 2, 6, model.nv)), np.empty((count, 2, 4, 4))
        for row, (q_row, v_row, a_row) in enumerate(zip(q, v, a, strict=True)):
            torques[row] = pin.rnea(model, data, q_row, v_row, a_row)
            momentum[row] = pin.computeCentroidalMomentum(model, data, q_row, v_row).vector
            pin.computeJointJacobians(model, data, q_row)
            for side, foot in enumerate(self._feet):
                jacobian[row, side] = pin.getJointJacobian(model, data, foot, pin.LOCAL)
                pose[row, side] = data.oMi[foot].homogeneous

        # Only the equations of the base and the legs are used.
        motors, legs, speed = self.build.motors, self.build.legs, sensed.joint_vel
        rows, dry = _BASE + legs.stop, motors.dry_friction * np.tanh(speed / _SLIDING_SPEED)
        required = np.zeros((count, rows, 3))
        required[:, :, 0] = torques[:, :rows]
        required[:, _BASE:, 1] = (motors.armature * sensed.joint_acc - sensed.joint_torque)[:, legs]
        required[:, _BASE:, 2] = (dry + motors.viscous_friction * speed)[:, legs]
        jacobian_t = jacobian[..., :rows].reshape(count, 2 * 6, rows).transpose(0, 2, 1)
        wrench = _foot_wrenches(self.build, jacobian_t, required, sensed.joint_pos)
        foot_wrench, rotation = wrench.reshape(count, 2, 6, 3), sensed.rotation
        feet = rotation[:, None] @ pose[..., :3, :]
        lowest = np.minimum(*(feet[..., 2, :3] * corner for corner in self.sole)).sum(axis=2)
        linear, angular = np.einsum("nij,nkj->kni", rotation, momentum.reshape(count, 2, 3))
        return Dynamics(
            foot_wrench=foot_wrench,
            foot_forces=feet[..., :3] @ foot_wrench[:, :, :3],
            outside_force=rotation @ (required[:, :3] - jacobian_t[:, :3] @ wrench),
            foot_rotation=feet[..., :3],
            height=-(feet[..., 2, 3] + lowest).min(axis=1),
            foot_twist=np.einsum("nfij,nj->nfi", jacobian, v),
            com_velocity=linear / self.mass,
            angular_momentum=angular,
        )


def _foot_wrenches(build: Build, jacobian_t: Array, required: Array, joint_pos: Array) -> Array:
    """Weighted least squares for `jacobian_t @ wrench = required`."""
    room = np.minimum(joint_pos - build.lower, build.upper - joint_pos)[:, build.legs]
    error = np.where(room < _NEAR_STOP, _STOP_TORQUE, _TORQUE_ERROR)[..., None]
    to_chest = np.eye(_BASE)
    to_chest[3:, :3] = -pin.skew(np.array(build.chest))
    to_chest /= np.array(_OUTSIDE_WRENCH)[:, None]

    def weighted(rows: Array) -> Array:
        return np.concatenate([to_chest @ rows[:, :_BASE], rows[:, _BASE:] / error], axis=1)

    matrix = weighted(jacobian_t)
    transposed = matrix.transpose(0, 2, 1)
    prior = np.diag(np.tile(_FOOT_WRENCH, 2) ** -2.0)
    return np.linalg.solve(transposed @ matrix + prior, transposed @ weighted(required))
