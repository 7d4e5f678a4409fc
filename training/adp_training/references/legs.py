"""Whole-body poses for a rigid body's stride, by inverse kinematics with Pinocchio."""

import numpy as np
import pinocchio as pin

from adp_core.build import Build
from adp_core.constants import Array
from adp_training.references.body import RigidBody
from adp_training.references.stride import Stride

_TASK_WEIGHTS = np.r_[[10.0, 10.0, 2.0], [3.0] * 3, ([30.0] * 3 + [1.0] * 3) * 2]
"""Of the centre of mass, the pelvis's attitude and each foot's pose. Height gives way first, so
that a long step lowers the body."""
_BARRIER_WEIGHT, _BARRIER_SHARE, _WIDEST_BARRIER = 0.2, 0.05, 0.15
"""Barriers keep joints off their limits. Each is as wide as this share of the range, in rad."""
_LEAST_KNEE_BEND = 0.15
"""rad. A straight knee is singular."""
_LONGEST_STEP, _FIRST_ITERATIONS, _ITERATIONS = 0.2, 20, 4
"""Of Gauss-Newton. Later knots start from the pose before, so they need few iterations."""


class Legs:
    """Only the base and the legs move."""

    def __init__(self, build: Build, body: RigidBody) -> None:
        self._build, self._model, self._sole = build, body.model, body.sole
        self._lower, self._upper = build.lower[build.legs].copy(), build.upper[build.legs]
        self._lower[build.joints_of("knee")] = _LEAST_KNEE_BEND
        self._width = np.minimum((self._upper - self._lower) * _BARRIER_SHARE, _WIDEST_BARRIER)
        self._weights = np.r_[_TASK_WEIGHTS, [_BARRIER_WEIGHT] * len(self._width)]
        self._data = self._model.createData()
        self._feet = [self._model.getFrameId(link) for link in build.foot_links]

    def follow(self, stride: Stride) -> dict[str, Array]:
        """The fields of a `Snapshot` that describe a pose, for each of the stride's states.

        The pelvis turns as the rigid body does, and the centres of mass coincide.
        """
        pose = np.r_[stride.position[:, 0], 0, 0, 0, 1, self._build.pose]
        poses, feet = [], []
        for knot, centre in enumerate(stride.position.T):
            attitude = pin.rpy.rpyToMatrix(stride.attitude[:, knot])
            goals = []
            for *middle, yaw in stride.soles[..., knot]:
                turn = pin.rpy.rpyToMatrix(0, 0, yaw)
                goals.append(pin.SE3(turn, np.array(middle) - turn @ self._sole))
            for _ in range(_ITERATIONS if knot else _FIRST_ITERATIONS):
                pose = self._improve(pose, centre, attitude, goals)
            pin.framesForwardKinematics(self._model, self._data, pose)
            poses.append(pose)
            feet.append([self._data.oMf[foot].translation.copy() for foot in self._feet])
        table = np.array(poses).T
        base = {"base_pos": table[:3], "base_quat": table[[6, 3, 4, 5]]}
        return base | {"joint_pos": table[7:], "foot_pos": np.stack(feet, axis=-1)}

    def _improve(self, pose: Array, centre: Array, attitude: Array, goals: list[pin.SE3]) -> Array:
        """One step of Gauss-Newton."""
        model, data = self._model, self._data
        moved = np.eye(model.nv)[: 6 + len(self._width)]
        rows = [pin.jacobianCenterOfMass(model, data, pose), moved[3:6]]
        errors = [centre - data.com[0], pin.log3(data.oMi[1].rotation.T @ attitude)]
        for foot, goal in zip(self._feet, goals, strict=True):
            rows.append(pin.getFrameJacobian(model, data, foot, pin.LOCAL))
            errors.append(pin.log6(pin.updateFramePlacement(model, data, foot).actInv(goal)).vector)
        angles = pose[7:][self._build.legs]
        low, high = np.exp(np.array([self._lower - angles, angles - self._upper]) / self._width)
        rows.append(moved[6:] * ((low + high) / self._width)[:, None])
        errors.append(low - high)
        jacobian = self._weights[:, None] * np.concatenate(rows)[:, : len(moved)]
        wanted = jacobian.T @ (self._weights * np.concatenate(errors))
        step = np.linalg.solve(jacobian.T @ jacobian, wanted)
        return pin.integrate(model, pose, step @ moved / max(abs(step).max() / _LONGEST_STEP, 1))
