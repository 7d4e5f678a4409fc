"""Rigid-body dynamics of the sensed motion, with Pinocchio.

The G1 has no force sensor. But each leg has six motors, whose torques tell the wrench on its foot.
Whatever the feet do not explain of the robot's acceleration is an outside force.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from adp_core.build import Build, Point
from adp_core.constants import Array
from adp_core.urdf import sole_points, urdf_text
from adp_experiments.logs.signals import Sensed

BASE = 6
"""Rows of the floating base in the equations of motion."""

_BLOCK = 1000
"""Rows that are solved at a time."""
_AT_ORIGIN = np.array([0.0, 0, 0, 0, 0, 0, 1])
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
class Dynamics:
    """What follows from the motion alone. Velocities are relative to the pelvis's origin.

    A generalised force has the base's force and moment in the pelvis frame, then the joints.
    """

    inertial: Array
    """(row, force, 3): the generalised force that the motion and gravity need. The last axis has
    that for the build's links, for 1 kg in the middle of the torso, and for 1 kg in each hand."""
    to_feet: Array
    """(row, 12, force): from what the motors leave open, of the base and the legs, to the floor's
    wrench on each foot. N and N m, in that foot's own frame."""
    to_outside: Array
    """(row, 6, force): the same, to the outside wrench on the base."""
    foot_rotation: Array
    """(row, foot, 3, 3), to the world frame."""
    foot_twist: Array
    """(row, foot, 6): m/s and rad/s, in the foot's own frame."""
    sole_depth: Array
    """(row, foot): m by which the lowest point of the sole is below the pelvis."""
    com_velocity: Array
    """World frame, like the next."""
    angular_momentum: Array
    """kg m^2/s about the centre of mass, for the build's own mass."""

    def __post_init__(self) -> None:
        vars(self).update({k: v.astype(np.float32, copy=False) for k, v in vars(self).items()})


class Body:
    """The rigid-body model of a build. Joint arrays have the build's own joints."""

    def __init__(self, build: Build) -> None:
        self.build, self.imu = build, np.array(build.imu_position)
        self._model = model = pin.buildModelFromXML(urdf_text(build), pin.JointModelFreeFlyer())
        # The accelerometer's reading includes gravity already.
        model.gravity = pin.Motion.Zero()
        self._data = model.createData()
        self._feet = [self._frame(link).parentJoint for link in build.foot_links]
        self._payload = self._kilogram_at([build.torso_link], build.torso_middle)
        self._hands = self._kilogram_at(build.hand_links, build.palm)
        self.mass: float = pin.computeTotalMass(model)
        points = sole_points(build)
        self.sole: tuple[Array, Array] = points.min(axis=0), points.max(axis=0)
        """m: two opposite corners of the sole, in the foot's frame."""

    def solve(self, sensed: Sensed) -> Dynamics:
        starts = range(0, len(sensed.time), _BLOCK)
        blocks = [vars(self._solve(sensed.rows(slice(at, at + _BLOCK)))) for at in starts]
        return Dynamics(
            *(np.concatenate([b.pop(name) for b in blocks]) for name in list(blocks[0]))
        )

    def limb_depth(self, rotation: Array, joint_pos: Array) -> float:
        """m by which the lowest part of the robot, other than a foot, is below the pelvis."""
        pin.framesForwardKinematics(self._model, self._data, np.append(_AT_ORIGIN, joint_pos))
        return max(
            capsule.radius - rotation[2] @ self._pose(capsule.link).act(np.array(end))
            for capsule in self.build.capsules.values()
            if capsule.link not in self.build.foot_links
            for end in (capsule.start, capsule.end)
        )

    def torso_point(self, joint_pos: Array, offset: Point) -> Array:
        """m in the pelvis frame, of the point at `offset` from the torso's centre of mass."""
        pin.forwardKinematics(self._model, self._data, np.append(_AT_ORIGIN, joint_pos))
        joint = self._frame(self.build.torso_link).parentJoint
        return self._data.oMi[joint].act(self._model.inertias[joint].lever + offset)

    def _frame(self, link: str) -> pin.Frame:
        return self._model.frames[self._model.getFrameId(link)]

    def _pose(self, link: str) -> pin.SE3:
        return self._data.oMf[self._model.getFrameId(link)]

    def _kilogram_at(self, links: Sequence[str], point: Point) -> tuple[pin.Model, pin.Data]:
        """A model with no other mass than 1 kg at `point` of each of `links`."""
        model = self._model.copy()
        for joint in range(model.njoints):
            model.inertias[joint] = pin.Inertia.Zero()
        for frame in map(self._frame, links):
            place = frame.placement.act(np.array(point))
            model.inertias[frame.parentJoint] = pin.Inertia(1.0, place, np.zeros((3, 3)))
        return model, model.createData()

    def _solve(self, sensed: Sensed) -> Dynamics:
        count, model, data = len(sensed.gyro), self._model, self._data
        centripetal = np.cross(sensed.gyro, np.cross(sensed.gyro, self.imu))
        specific_force = sensed.accelerometer - np.cross(sensed.gyro_rate, self.imu) - centripetal
        q = np.hstack([np.tile(_AT_ORIGIN, (count, 1)), sensed.joint_pos])
        v = np.hstack([np.zeros((count, 3)), sensed.gyro, sensed.joint_vel])
        a = np.hstack([specific_force, sensed.gyro_rate, sensed.joint_acc])

        inertial, momentum = np.empty((count, 3, model.nv)), np.empty((count, 6))
        jacobian, pose = np.empty((count, 2, 6, model.nv)), np.empty((count, 2, 4, 4))
        for row, (q_row, v_row, a_row) in enumerate(zip(q, v, a, strict=True)):
            for part, masses in enumerate(((model, data), self._payload, self._hands)):
                inertial[row, part] = pin.rnea(*masses, q_row, v_row, a_row)
            momentum[row] = pin.computeCentroidalMomentum(model, data, q_row, v_row).vector
            pin.computeJointJacobians(model, data)
            for side, foot in enumerate(self._feet):
                jacobian[row, side] = pin.getJointJacobian(model, data, foot, pin.LOCAL)
                pose[row, side] = data.oMi[foot].homogeneous

        # Only the equations of the base and the legs tell of the feet.
        forces, rotation = BASE + self.build.legs.stop, sensed.rotation
        jacobian_t = jacobian[..., :forces].reshape(count, 2 * 6, forces).transpose(0, 2, 1)
        to_feet = _least_squares(self.build, jacobian_t, sensed.joint_pos)
        feet = rotation[:, None] @ pose[..., :3, :]
        lowest = np.minimum(*(feet[..., 2, :3] * corner for corner in self.sole)).sum(axis=2)
        linear, angular = np.einsum("nij,nkj->kni", rotation, momentum.reshape(count, 2, 3))
        return Dynamics(
            inertial=inertial.transpose(0, 2, 1),
            to_feet=to_feet,
            to_outside=np.eye(BASE, forces) - jacobian_t[:, :BASE] @ to_feet,
            foot_rotation=feet[..., :3],
            foot_twist=np.einsum("nfij,nj->nfi", jacobian, v),
            sole_depth=-(feet[..., 2, 3] + lowest),
            com_velocity=linear / self.mass,
            angular_momentum=angular,
        )


def _least_squares(build: Build, jacobian_t: Array, joint_pos: Array) -> Array:
    """The matrices that solve `jacobian_t @ wrench = force` by weighted least squares."""
    room = np.minimum(joint_pos - build.lower, build.upper - joint_pos)[:, build.legs]
    error = np.where(room < _NEAR_STOP, _STOP_TORQUE, _TORQUE_ERROR)[..., None]
    to_chest = np.eye(BASE)
    to_chest[3:, :3] = -pin.skew(np.array(build.chest))
    to_chest /= np.array(_OUTSIDE_WRENCH)[:, None]
    rows = to_chest.T @ to_chest @ jacobian_t[:, :BASE], jacobian_t[:, BASE:] / error**2
    weighted = np.concatenate(rows, axis=1).transpose(0, 2, 1)
    prior = np.diag(np.tile(_FOOT_WRENCH, 2) ** -2.0)
    return np.linalg.solve(weighted @ jacobian_t + prior, weighted)
