"""A single rigid body's recovery from a push, by trajectory optimisation with CasADi and IPOPT.

The body is pushed at some knot of a stride, and takes `_STEPS` steps to follow its command again.
It chooses where each foot lands, and how long each single and double support lasts. Forces are
constant within an interval, so the motion is integrated exactly, and can be sampled at any rate.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import casadi as ca
import numpy as np

from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD as DT
from adp_core.constants import GRAVITY, Array
from adp_training.references.body import RigidBody
from adp_training.references.motion import RigidMotion, swing
from adp_training.references.stride import FRICTION, PEAK_FORCE, Stride, ipopt, yaw_matrix

REACH = 0.08
"""m by which a loaded sole may be further from the centre of mass than the standing height."""
NEAREST, CROSSING = 0.16, 0.2
"""m: the least distance between two footholds, and how far one may lie on the other's side."""
SWING_SPEED = 4.0
"""m/s against the body, as a mean over a swing."""
_STEPS, _INTERVALS = 6, 4
"""Swings in a recovery, and the intervals of each. One interval of double support follows it."""
_SWING_TIME, _DOUBLE_TIME = (0.18, 0.29, 0.36), (0.01, 0.07, 0.12)
"""Seconds: the shortest, the usual and the longest."""
_GLIDE_TIME = 0.45
"""Seconds in which the first guess loses most of a push."""
_UNLOADED = 0.05
"""Body weights under which a foot is lifted for its swing."""
_REACTION_TIME = 0.1
"""Seconds before which a foot that is about to land cannot be placed elsewhere."""
_REACH_SLACK = 0.004
"""Body weights x m^2. It lets a foot that carries the robot be 3 mm out of reach."""
_DEEPEST, _MOST_TILT, _MOST_TURN = 0.2, 0.7, 1.4
"""m that the body may sink, and rad by which it may roll or pitch, and yaw."""
_COST = SimpleNamespace(velocity=1.0, momentum=0.03, attitude=6, height=60, force=0.4, end=0.5)
_FOOT_COST = SimpleNamespace(force_change=0.02, pressure=0.002, timing=10, width=1.0)
_SUDDEN_SHARE, _SUDDEN_SIZES, _SHOVE_SIZES = 0.35, (1.0, 4.5), (1.0, 3.2)
"""The share of pushes that change the velocity at once, and each kind's impulse in m/s."""
_CHEST_HEIGHT = 0.3
"""m, of the torso's centre of mass above the robot's."""
_DOWN = ca.DM([0, 0, -GRAVITY])


@dataclass(frozen=True)
class Disturbance:
    """A level push on a stride. SI units, in the floor's frame."""

    knot: int
    impulse: Array
    lever: Array | None
    """From the centre of mass to where a force acts until the first step lands. With None, the
    impulse changes the velocity at once."""

    @classmethod
    def draw(cls, stride: Stride, build: Build, rng: np.random.Generator) -> "Disturbance":
        """From any side, at any phase: a change of velocity, or a shove on chest or shoulder."""
        knot, angle = int(rng.integers(stride.force.shape[2])), rng.uniform(0, 2 * np.pi)
        direction, place = np.array([np.cos(angle), np.sin(angle), 0]), rng.uniform(-1, 1)
        if rng.random() < _SUDDEN_SHARE:
            return cls(knot, direction * build.mass * rng.uniform(*_SUDDEN_SIZES), None)
        lever = np.array(build.shoulder) * [1, place, abs(place)] + [0, 0, _CHEST_HEIGHT]
        return cls(knot, direction * build.mass * rng.uniform(*_SHOVE_SIZES), lever)


@dataclass(frozen=True)
class Recovery(RigidMotion):
    push_force: Array
    """3 x knots, as the mean over each."""
    push_moment: Array
    """About the centre of mass."""


class RecoverySolver:
    """Solves any push on any stride."""

    def __init__(self, body: RigidBody) -> None:
        self._body, self._opti = body, (opti := ca.Opti())
        sizes = {"command": 3, "state": 12, "heading": 1, "side": 1, "soles": 4, "earliest": 1}
        self._given = given = {n: opti.parameter(size) for n, size in sizes.items()}
        given |= {"shove": opti.parameter(3), "turn": opti.parameter(3)}
        count = _STEPS * (_INTERVALS + 1)
        self._states = states = opti.variable(12, count + 1)
        """Position, velocity, attitude from the commanded heading, and angular momentum."""
        self._holds = opti.variable(2, _STEPS)
        holds = [given["soles"][2:], given["soles"][:2], *ca.horzsplit(self._holds)]
        """The foot that swings first, the one that stands, and then each landing."""
        opti.subject_to(states[:, 0] == given["state"])
        opti.subject_to(states[2, 1:] >= body.height - _DEEPEST)
        opti.subject_to(opti.bounded(-_MOST_TILT, ca.vec(states[6:8, 1:]), _MOST_TILT))
        opti.subject_to(opti.bounded(-_MOST_TURN, states[8, 1:], _MOST_TURN))

        self._cost, self._time = ca.MX(0), ca.MX(0)
        self._last_loads: dict[int, ca.MX] = {}
        self._intervals: list[ca.MX] = []
        for step in range(_STEPS):
            single, double = (
                self._duration(_SWING_TIME, first=not step),
                self._duration(_DOUBLE_TIME),
            )
            lifted, standing, landing = holds[step : step + 3]
            push = (given["shove"] / single, given["turn"] / single) if not step else None
            left_from = states[:2, len(self._intervals)]
            for _ in range(_INTERVALS):
                self._add_interval(single / _INTERVALS, {step: standing}, push)
            travel = states[:2, len(self._intervals)] - left_from
            opti.subject_to(ca.sumsqr(landing - lifted - travel) <= (SWING_SPEED * single) ** 2)
            across = (self._rotation().T @ ca.vertcat(standing - landing, 0))[1]
            width = across * given["side"] * (-1) ** step
            opti.subject_to(width >= -CROSSING)
            opti.subject_to(ca.sumsqr(standing - landing) >= NEAREST**2)
            opti.subject_to(self._beyond_reach(states[:, len(self._intervals)], landing) <= 0)
            self._cost += _FOOT_COST.width * (width - 2 * body.half_stance) ** 2
            self._add_interval(double, {step: standing, step + 1: landing}, None)
        opti.minimize(self._cost + _COST.end * self._cost_rate(states[:, -1]))
        self._plan = ca.densify(ca.horzcat(*self._intervals))
        ipopt(opti, tol=1e-4, max_iter=60)

    def _duration(self, times: tuple[float, float, float], first: bool = False) -> ca.MX:
        (shortest, usual, longest), duration = times, self._opti.variable()
        spent = shortest - self._given["earliest"] if first else 0
        self._opti.subject_to(self._opti.bounded(shortest - spent, duration, longest))
        self._opti.set_initial(duration, usual)
        self._cost += _FOOT_COST.timing * (duration + spent - usual) ** 2
        return duration

    def _rotation(self) -> ca.MX:
        """From the commanded heading frame at the present end of the plan to the floor's."""
        return yaw_matrix(self._given["heading"] + self._given["command"][2] * self._time)

    def _beyond_reach(self, state: ca.MX, hold: ca.MX) -> ca.MX:
        return ca.sumsqr(state[:3] - ca.vertcat(hold, 0)) - (self._body.height + REACH) ** 2

    def _cost_rate(self, state: ca.MX) -> ca.MX:
        position, velocity, attitude, momentum = ca.vertsplit(state, 3)
        error = self._rotation().T @ velocity - ca.vertcat(self._given["command"][:2], 0)
        cost = _COST.velocity * ca.sumsqr(error) + _COST.momentum * ca.sumsqr(momentum)
        cost += _COST.attitude * ca.sumsqr(attitude)
        return cost + _COST.height * (position[2] - self._body.height) ** 2

    def _add_interval(
        self, dt: ca.MX, standing: dict[int, ca.MX], push: tuple[ca.MX, ca.MX] | None
    ) -> None:
        """`standing` has the footholds by the number of their step. `push` is force and moment."""
        opti, body, rotation = self._opti, self._body, self._rotation()
        start, end = (self._states[:, len(self._intervals) + i] for i in range(2))
        forces, points = [ca.MX(3, 1)] * 2, [ca.MX(3, 1)] * 2
        for step, hold in standing.items():
            normal, shear, pressure = opti.variable(), opti.variable(2), opti.variable(2)
            load = normal * ca.vertcat(shear, 1)
            opti.set_initial(normal, 1 / len(standing))
            opti.subject_to(opti.bounded(0, normal, PEAK_FORCE))
            opti.subject_to(ca.sumsqr(shear) <= FRICTION**2)
            opti.subject_to(opti.bounded(-1, pressure, 1))
            for state in start, end:  # A foot that is out of reach carries nothing: a flight.
                opti.subject_to(normal * self._beyond_reach(state, hold) <= _REACH_SLACK)
            forces[step % 2] = body.mass * GRAVITY * load
            points[step % 2] = ca.vertcat(hold + rotation[:2, :2] @ (body.half_sole * pressure), 0)
            change, self._last_loads[step] = load - self._last_loads.get(step, load), load
            self._cost += _FOOT_COST.force_change * ca.sumsqr(change)
            self._cost += _FOOT_COST.pressure * (ca.sumsqr(pressure) + ca.sumsqr(shear))
            self._cost += _COST.force * dt * ca.sumsqr(load)

        position, velocity, _, momentum = ca.vertsplit(start, 3)
        push_force, push_moment = push or (ca.MX(3, 1), ca.MX(3, 1))
        acceleration = (sum(forces) + push_force) / body.mass + _DOWN
        mean_position = position + velocity * dt / 2 + acceleration * dt**2 / 6
        moment = push_moment + sum(map(ca.cross, [p - mean_position for p in points], forces))
        spin = np.linalg.inv(body.inertia) @ rotation.T @ (momentum + moment * dt / 2)
        rates = velocity + acceleration * dt / 2, acceleration, spin, moment
        turning = ca.vertcat(ca.MX(8, 1), self._given["command"][2], ca.MX(3, 1))
        opti.subject_to(end == start + dt * (ca.vertcat(*rates) - turning))
        self._intervals.append(ca.vertcat(dt, *forces, *points, push_force, push_moment))
        self._time += dt
        self._cost += dt * self._cost_rate(end)

    def solve(self, stride: Stride, push: Disturbance) -> Recovery | None:
        """None if no recovery is found within the limits."""
        opti, body, knot = self._opti, self._body, push.knot
        knots = stride.force.shape[2]
        standing, since = divmod(knot, knots // 2)
        swung = max(since + knots // 2 - stride.stance, 0) / max(knots - stride.stance, 1)
        soles, sudden = stride.soles[..., knot], push.lever is None
        state = np.r_[
            stride.position[:, knot],
            stride.velocity[:, knot] + sudden * push.impulse / body.mass,
            stride.attitude[:2, knot],
            0,
            stride.momentum[:, knot],
        ]
        values = {
            "command": stride.command,
            "state": state,
            "heading": stride.attitude[2, knot],
            "side": 1 - 2 * standing,
            "soles": np.r_[soles[standing, :2], soles[1 - standing, :2]],
            "earliest": np.interp(swung, [0, 1], [_SWING_TIME[0], _REACTION_TIME]),
            "shove": push.impulse * (not sudden),
            "turn": np.zeros(3) if push.lever is None else np.cross(push.lever, push.impulse),
        }
        for name, value in values.items():
            opti.set_value(self._given[name], value)
        # The first guess glides to a stop, with its feet under it.
        time = np.arange(self._states.shape[1]) * _SWING_TIME[1] / _INTERVALS
        kick, fading = push.impulse[:, None] / body.mass, np.exp(-time / _GLIDE_TIME)
        guess, walking = np.tile(state[:, None], len(time)), stride.velocity[:, knot, None]
        guess[:3] += walking * [[1], [1], [0]] * time + kick * _GLIDE_TIME * (1 - fading)
        guess[3:6] = walking + kick * fading
        beside = np.tile(soles[[1 - standing, standing], :2].T - state[:2, None], _STEPS // 2)
        opti.set_initial(self._states, guess)
        opti.set_initial(self._holds, guess[:2, _INTERVALS + 1 :: _INTERVALS + 1] + beside)
        try:
            solution = opti.solve()
        except RuntimeError:
            return None
        intervals, holds = (np.array(solution.value(v)) for v in (self._plan, self._holds))
        return self._sampled(stride, knot, standing, state, intervals, holds)

    def _sampled(
        self, stride: Stride, knot: int, first: int, state: Array, intervals: Array, holds: Array
    ) -> Recovery:
        """The plan at the control rate, less its last step, which has no future to provide for."""
        body, ends = self._body, intervals[0].cumsum()
        times = np.arange(0, ends[-_INTERVALS - 2], DT)
        cuts = np.union1d(times, ends[ends < times[-1]])
        dt, parts = np.diff(cuts), intervals[1:, np.searchsorted(ends, (cuts[1:] + cuts[:-1]) / 2)]
        forces, points = np.roll(parts[:12].reshape(2, 2, 3, -1), first, axis=1)

        def integral(rate: Array, start: Array | float = 0.0) -> Array:
            return np.cumsum(np.insert(rate * dt, 0, start, axis=-1), axis=-1)

        def knot_means(rate: Array) -> Array:
            return np.diff(integral(rate)[..., at_knots]) / DT

        at_knots = np.searchsorted(cuts, times)
        acceleration = (forces.sum(0) + parts[12:15]) / body.mass + np.array(_DOWN)
        velocity = integral(acceleration, state[3:6])
        position = integral(velocity[:, :-1] + acceleration * dt / 2, state[:3])
        mean_position = position[:, :-1] + velocity[:, :-1] * dt / 2 + acceleration * dt**2 / 6
        moment = np.cross(points - mean_position, forces, axis=1).sum(0)
        momentum = integral(moment + parts[15:], state[9:])
        heading = stride.attitude[2, knot] + stride.command[2] * cuts
        planar = (momentum[0] + 1j * momentum[1]) * np.exp(-1j * heading)
        ang_vel = np.linalg.solve(body.inertia, [planar.real, planar.imag, momentum[2]])
        attitude = integral((ang_vel[:, 1:] + ang_vel[:, :-1]) / 2, stride.attitude[:, knot])

        soles = np.repeat(stride.soles[..., knot, None], len(times), axis=-1)
        soles[first, 2] = 0
        landings = ends[_INTERVALS - 1 :: _INTERVALS + 1]
        starts = np.zeros(2)
        for step, (end, hold) in enumerate(zip(landings, holds.T, strict=True)):
            side = (first + step + 1) % 2
            loaded = (forces[side, 2] > _UNLOADED * body.mass * GRAVITY) & (cuts[1:] < end)
            start, starts[side] = cuts[1:][loaded].max(initial=starts[side]), end
            if (later := times >= start).any():
                goal = np.r_[hold, 0, np.interp(end, cuts, attitude[2])]
                share = np.minimum((times[later] - start) / (end - start), 1)
                soles[side][:, later] = swing(soles[side][:, later][:, :1], goal[:, None], share)

        force = knot_means(forces)
        point = knot_means(points * forces[:, 2:]) / np.maximum(force[:, 2:], 1e-9)
        states = (values[:, at_knots] for values in (position, velocity, momentum, attitude))
        position, velocity, momentum, attitude = states
        push = knot_means(parts[12:15]), knot_means(parts[15:])
        return Recovery(
            stride.command,
            position,
            velocity,
            momentum,
            attitude,
            ang_vel[:, at_knots],
            force,
            point,
            soles,
            *push,
        )
