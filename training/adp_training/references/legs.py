"""Whole-body poses for a stride, by inverse kinematics with Pinocchio."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from adp_core import g1
from adp_core.constants import Array
from adp_training.references.body import RigidBody, robot_model
from adp_training.references.stride import Stride

LIFT = 0.08
"""m, of a sole in mid-swing."""
_MOVED = 6 + g1.LEG_JOINTS.stop
"""Only the base and the legs move."""
_WEIGHTS = np.r_[[10.0, 10.0, 2.0], [3.0] * 3, ([30.0] * 3 + [1.0] * 3) * 2, [0.2] * (_MOVED - 6)]
"""Of the centre of mass, the pelvis's attitude, each foot's pose and the barriers at the joints'
limits. Height gives way first, so that a long step lowers the body."""
_LOWER, _UPPER = g1.JOINT_LOWER[g1.LEG_JOINTS].copy(), g1.JOINT_UPPER[g1.LEG_JOINTS]
_LOWER[g1.joints_of("knee")] = 0.15  # A straight knee is singular.
_BARRIER_WIDTH = np.minimum((_UPPER - _LOWER) / 20, 0.15)
_LONGEST_STEP = 0.2
_FIRST_ITERATIONS, _ITERATIONS = 20, 4


@dataclass(frozen=True)
class Poses:
    """One for each of a stride's states, which come last. SI units, in the floor's frame."""

    base_pos: Array
    base_quat: Array
    """w x y z."""
    joint_pos: Array
    foot_pos: Array
    """2 feet x 3 x states."""


def sole_places(stride: Stride, side: int) -> Array:
    """The middle of a sole (m) and its yaw (rad): 4 x states. A swing starts and ends at rest."""
    knots = stride.force.shape[2]
    since = np.arange(knots + 1) - side * knots // 2
    strides, phase = np.divmod(since, knots)
    swung = np.clip((phase - stride.stance) / max(knots - stride.stance, 1), 0, 1)
    holds = stride.footholds[side]
    blend = swung**2 * (3 - 2 * swung)
    x, y, yaw = (holds[strides + 1] * (1 - blend[:, None]) + holds[strides + 2] * blend[:, None]).T
    return np.stack([x, y, LIFT * np.sin(np.pi * swung) ** 2, yaw])


class Legs:
    def __init__(self, body: RigidBody) -> None:
        self._model, self._sole = robot_model(), body.sole
        self._data = self._model.createData()
        self._feet = [self._model.getFrameId(link) for link in g1.FOOT_LINKS]

    def follow(self, stride: Stride) -> Poses:
        """The pelvis turns as the rigid body does, and the centres of mass coincide."""
        places = np.stack([sole_places(stride, side) for side in range(2)])
        pose = np.r_[stride.position[:, 0], 0, 0, 0, 1, g1.DEFAULT_POSE]
        poses, feet = [], []
        for knot, centre in enumerate(stride.position.T):
            attitude = pin.rpy.rpyToMatrix(stride.attitude[:, knot])
            goals = []
            for *middle, yaw in places[..., knot]:
                turn = pin.rpy.rpyToMatrix(0, 0, yaw)
                goals.append(pin.SE3(turn, np.array(middle) - turn @ self._sole))
            for _ in range(_ITERATIONS if knot else _FIRST_ITERATIONS):
                pose = self._improve(pose, centre, attitude, goals)
            pin.framesForwardKinematics(self._model, self._data, pose)
            poses.append(pose)
            feet.append([self._data.oMf[foot].translation.copy() for foot in self._feet])
        table = np.array(poses).T
        return Poses(table[:3], table[[6, 3, 4, 5]], table[7:], np.stack(feet, axis=-1))

    def _improve(self, pose: Array, centre: Array, attitude: Array, goals: list[pin.SE3]) -> Array:
        """One step of Gauss-Newton."""
        model, data = self._model, self._data
        moved = np.eye(model.nv)[:_MOVED]
        rows = [pin.jacobianCenterOfMass(model, data, pose), moved[3:6]]
        errors = [centre - data.com[0], pin.log3(data.oMi[1].rotation.T @ attitude)]
        for foot, goal in zip(self._feet, goals, strict=True):
            rows.append(pin.getFrameJacobian(model, data, foot, pin.LOCAL))
            errors.append(pin.log6(pin.updateFramePlacement(model, data, foot).actInv(goal)).vector)
        angles = pose[7:][g1.LEG_JOINTS]
        low, high = np.exp(np.array([_LOWER - angles, angles - _UPPER]) / _BARRIER_WIDTH)
        rows.append(moved[6:] * ((low + high) / _BARRIER_WIDTH)[:, None])
        errors.append(low - high)
        jacobian = _WEIGHTS[:, None] * np.concatenate(rows)[:, :_MOVED]
        wanted = jacobian.T @ (_WEIGHTS * np.concatenate(errors))
        step = np.linalg.solve(jacobian.T @ jacobian, wanted)
        return pin.integrate(model, pose, step @ moved / max(abs(step).max() / _LONGEST_STEP, 1))
