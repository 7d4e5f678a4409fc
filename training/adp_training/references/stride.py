"""One periodic stride of a single rigid body, by trajectory optimisation with CasADi and IPOPT.

The body has one knot a control period. It starts at the origin facing +x, and ends in the same
state, turned and moved as the command asks. Forces are constant from one knot to the next.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np

from adp_core.constants import CONTROL_PERIOD as DT
from adp_core.constants import GRAVITY, Array
from adp_core.errors import AdpError
from adp_training.references.body import RigidBody

FRICTION = 0.6
LIFT = 0.08
"""m, of a sole in mid-swing."""
RUNNING_SPEED = 1.1
"""m/s. Faster strides have a flight phase."""
PEAK_FORCE = 2.0
"""Of one foot, in body weights."""
_LEAST_FORCE, _LARGEST_SHIFT = 0.01, 0.04
"""A standing foot keeps this many body weights, and lands within this many m of its usual place."""
_SIDEWAYS_EFFORT = 1.5
"""Legs cannot cross, so a sideways speed needs the cadence of a forward one this much higher."""
_KNOTS_BY_SPEED, _DUTY_BY_SPEED = ([0.2, 1.6], [18, 14]), ([0.0, RUNNING_SPEED], [0.6, 0.55])
"""At two speeds in m/s: the knots of a footstep, and the share of a stride that a foot stands."""
_COST = SimpleNamespace(velocity=2, momentum=0.5, attitude=20, height=200)
_FOOT_COST = SimpleNamespace(force=0.2, force_change=2, pressure=0.05, shift=200)
"""Weights of squares, beside 1 for angular velocity and for drifting off the path."""


@dataclass(frozen=True)
class Stride:
    """Knots come last; states have one more of them than forces. SI units, in the floor's frame."""

    command: Array
    position: Array
    velocity: Array
    momentum: Array
    """Angular, about the centre of mass."""
    attitude: Array
    """Roll, pitch and yaw."""
    ang_vel: Array
    """In the heading frame."""
    force: Array
    """2 feet x 3 x knots."""
    contact_point: Array
    """Each foot's centre of pressure, shaped like `force`."""
    soles: Array
    """2 feet x 4 x states: the middle of each sole, and its yaw."""
    stance: int
    """The knots for which a foot stands. The left one lands at the first knot."""


def gait_for(command: Array) -> tuple[int, int]:
    """The knots in a stride, and how many of them each foot stands for."""
    speed = float(np.hypot(command[0], _SIDEWAYS_EFFORT * command[1]))
    knots = 2 * round(np.interp(speed, *_KNOTS_BY_SPEED))
    if not command.any():
        return knots, knots
    if command[0] > RUNNING_SPEED:
        return knots, knots // 2 - 1
    return knots, round(knots * np.interp(speed, *_DUTY_BY_SPEED))


class StrideSolver:
    """Solves one gait for any command."""

    def __init__(self, body: RigidBody, knots: int, stance: int) -> None:
        self._body, self._knots, self._stance = body, knots, stance
        opti = ca.Opti()
        self._command = command = opti.parameter(3)
        self._time = DT * np.arange(knots + 1)
        self._turn = [_yaw_matrix(command[2] * t) for t in self._time]
        # Where the body would be if it followed the command exactly.
        self._path = [ca.MX(ca.DM([0, 0, body.height]))]
        for t in self._time[:-1]:
            ahead = _yaw_matrix(command[2] * (t + DT / 2)) @ ca.vertcat(command[:2], 0)
            self._path.append(self._path[-1] + DT * ahead)

        # Positions are offsets from that path, and attitudes small angles from its heading.
        offset, velocity, attitude, momentum = (opti.variable(3, knots + 1) for _ in range(4))
        position = offset + ca.horzcat(*self._path)
        feet = [self._add_foot(opti, side) for side in range(2)]
        forces, points, holds, costs = zip(*feet, strict=True)
        mobility = np.linalg.inv(body.inertia)
        ang_vel = ca.horzcat(*(mobility @ r.T @ momentum[:, k] for k, r in enumerate(self._turn)))
        ang_vel_error = ang_vel - ca.repmat(ca.vertcat(0, 0, command[2]), 1, knots + 1)

        cost = sum(costs)
        for k in range(knots):
            acceleration = sum(f[:, k] for f in forces) / body.mass - ca.DM([0, 0, GRAVITY])
            middle = (position[:, k] + position[:, k + 1]) / 2
            moment = sum(ca.cross(p[:, k] - middle, f[:, k]) for f, p, *_ in feet)
            opti.subject_to(velocity[:, k + 1] == velocity[:, k] + DT * acceleration)
            half_way = DT / 4 * (velocity[:, k] + velocity[:, k + 1])
            opti.subject_to(middle == position[:, k] + half_way)
            opti.subject_to(momentum[:, k + 1] == momentum[:, k] + DT * moment)
            opti.subject_to(attitude[:, k + 1] == attitude[:, k] + DT * ang_vel_error[:, k + 1])
            error = self._turn[k].T @ velocity[:, k] - ca.vertcat(command[:2], 0)
            cost += _COST.velocity * ca.sumsqr(error) + ca.sumsqr(ang_vel_error[:, k])
            tilt = _COST.attitude * ca.sumsqr(attitude[:, k])
            cost += _COST.momentum * ca.sumsqr(momentum[:2, k]) + tilt
            cost += ca.sumsqr(offset[:2, k]) + _COST.height * offset[2, k] ** 2
        for state in offset, velocity, momentum:
            opti.subject_to(state[:, knots] == self._turn[knots] @ state[:, 0])
        opti.subject_to(attitude[:, knots] == attitude[:, 0])
        opti.minimize(cost)
        options: Any = {"print_level": 0, "sb": "yes", "tol": 1e-6, "constr_viol_tol": 1e-8}
        opti.solver("ipopt", {"expand": True, "print_time": False}, options)
        self._opti = opti
        angles = attitude + ca.vertcat(0, 0, command[2]) @ ca.DM(self._time).T
        self._outputs = [position, velocity, momentum, angles, ang_vel, *holds, *forces, *points]

    def _add_foot(self, opti: ca.Opti, side: int) -> tuple[ca.MX, ca.MX, ca.MX, ca.MX]:
        """The foot's force and centre of pressure at each knot, its footholds, and their cost."""
        body, knots, stance = self._body, self._knots, self._stance
        landing = side * knots // 2
        midway = min(landing + stance // 2, knots)
        shift = opti.variable(2)
        load, pressure = opti.variable(3, stance), opti.variable(2, stance)
        opti.set_initial(load[2, :], 0.5 * knots / stance)
        opti.subject_to(opti.bounded(-_LARGEST_SHIFT, shift, _LARGEST_SHIFT))
        opti.subject_to(opti.bounded(_LEAST_FORCE, load[2, :], PEAK_FORCE))
        shear = load[0, :] ** 2 + load[1, :] ** 2
        opti.subject_to(shear / load[2, :] <= FRICTION**2 * load[2, :])
        opti.subject_to(opti.bounded(-1, ca.vec(pressure), 1))

        force, point = ca.MX(3, knots), ca.MX(3, knots)
        forward, left, turning = ca.vertsplit(self._command)
        outward = ca.vertcat(left, -forward) * turning * body.height / GRAVITY  # Lean into a turn.
        beside = shift + outward + ca.DM([0, (1 - 2 * side) * body.half_stance])
        for i in range(stance):
            on_sole = ca.vertcat(beside + body.half_sole * pressure[:, i], 0)
            place = self._path[midway] + self._turn[midway] @ on_sole - self._path[0]
            push = body.mass * GRAVITY * self._turn[midway] @ load[:, i]
            if landing + i >= knots:  # The same footstep, one stride earlier.
                back = self._turn[knots].T
                place, push = back @ (place - self._path[knots] + self._path[0]), back @ push
            k = (landing + i) % knots
            force[:, k], point[:, k] = push, place

        travel = self._path[knots] - self._path[0]
        hold = self._path[midway] + self._turn[midway] @ ca.vertcat(beside, 0) - self._path[0]
        hold, holds = self._turn[knots].T @ (hold - travel), []
        for strides in range(-1, 3):
            holds.append(ca.vertcat(hold[:2], turning * DT * (midway + strides * knots)).T)
            hold = self._turn[knots] @ hold + travel

        lifted = [ca.DM.zeros(3)] if stance < knots else []
        change = ca.diff(ca.horzcat(*lifted, load, *lifted), 1, 1)
        cost = _FOOT_COST.force * ca.sumsqr(load) + _FOOT_COST.force_change * ca.sumsqr(change)
        cost += _FOOT_COST.pressure * ca.sumsqr(pressure) + _FOOT_COST.shift * ca.sumsqr(shift)
        return force, point, ca.vertcat(*holds), cost

    def solve(self, command: Array) -> Stride:
        self._opti.set_value(self._command, command)
        try:
            solution = self._opti.solve()
        except RuntimeError:
            asked = command.round(2).tolist()
            raise AdpError(f"no stride follows the command {asked}: narrow `commands`") from None
        values = [np.array(solution.value(ca.densify(output))) for output in self._outputs]
        position, velocity, momentum, attitude, ang_vel, left, right, *feet = values
        force, point = np.reshape(feet, (2, 2, 3, self._knots))
        states = position, velocity, momentum, attitude, ang_vel
        soles = np.stack([self._sole_places(*foot) for foot in enumerate((left, right))])
        return Stride(command, *states, force, point, soles, self._stance)

    def _sole_places(self, side: int, holds: Array) -> Array:
        """`holds` is 4 x 3: a sole's x, y and yaw, from the stride before this one onwards."""
        knots, stance = self._knots, self._stance
        strides, phase = np.divmod(np.arange(knots + 1) - side * knots // 2, knots)
        swung = np.clip((phase - stance) / max(knots - stance, 1), 0, 1)
        places = np.insert(holds, 2, 0.0, axis=1).T
        blend = swung**2 * (3 - 2 * swung)
        place = places[:, strides + 1] * (1 - blend) + places[:, strides + 2] * blend
        place[2] = LIFT * np.sin(np.pi * swung) ** 2
        return place


def _yaw_matrix(angle: ca.MX) -> ca.MX:
    cosine, sine = ca.cos(angle), ca.sin(angle)
    return ca.blockcat([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
