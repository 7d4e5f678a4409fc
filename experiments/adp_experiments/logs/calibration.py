"""Fits the torque readings' scale and bias, the gears' friction and the added masses.

An unpushed robot has no outside wrench, and a joint with no foot on the floor below it gives just
the torque that its limb's motion needs. Both are linear in the unknowns, so the fit is one
regression. It is robust, which leaves out pushes and the rope. The robot's mass sets its scale.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from adp_core.build import Build
from adp_core.constants import GRAVITY, Array
from adp_experiments.logs.dynamics import BASE, Dynamics
from adp_experiments.logs.signals import PERIOD, Sensed, smooth

SCALE_RANGE = (0.6, 1.7)
"""Torque readings that are off by a factor beyond these are not calibrated."""
LIGHTEST = 0.92
"""No robot weighs less than this share of its build's mass."""
LEAST_TIME = 1.0
"""Seconds on its own feet that a calibration needs."""

_SLIDING_SPEED = 0.1
"""rad/s above which a gear's dry friction has its full size. The speeds' noise is near it."""
_WINDOW, _STRIDE, _MOST_SAMPLES = 0.05, 4, 2000
"""The equations are averaged twice over these seconds, and are taken every so many rows."""
_CLEARANCE, _UNLOADED = 0.01, 0.15
"""A foot swings if it is this far (m) above the other, with less than this share of the weight."""
_BOTH_STEPS = 1.0
"""Seconds around a step on one foot in which a walking robot also stands on the other."""
_OUTLIER = (12.0, 8.0, 6.0, 5.0, 5.0, 5.0)
"""Standard deviations from which a moment counts as pushed, in each round of reweighting."""
_LEAST_NOISE, _MEAN_NOISE = (6.0, 6.0, 15.0, 2.0, 2.0, 1.0), (2.0, 2.0, 4.0, 0.6, 0.6, 0.4)
"""N and N m, of the outside wrench in a sample, and as a mean."""
_LEAST_SAMPLES = 12
"""A mean of fewer counts less."""
_LEAST_JOINT_NOISE, _MOST_NOISE = 0.2, 25.0
"""N m of a joint's equation, and N of a horizontal force past which no push can be told."""
_CORRELATED, _INDEPENDENT_SAMPLES = 4, 200
"""So many samples count as one, and all count as at most so many, since the model errs too."""

# The priors, with standard deviations.
_PRIORS = ((1.0, 0.1, 0.12), (0.0, 0.0, 1.5), (1.0, 0.5, 0.3), (1.0, 0.3, 0.4), (0.0, 0.003, 0.001))
"""For each of `_joint_terms`: the factor, and how far that may be off in all joints and in one."""
GAIN, FRICTION = 0, 2
_LEAST_GAIN_SPREAD = 0.02
_UNSHRINK = 1.3
"""The prior pulls fitted gains together, so that they differ less than the true ones."""
_LINK_MASS, _HAND_MASS = 0.04, 0.5
"""As a share, and in kg."""
_OFFSET = (5.0, 5.0, 2.0, 2.0)
"""N and N m, about x and y of the pelvis: an accelerometer's bias, a shifted centre of mass."""
_OFFSET_AXES = [0, 1, 3, 4]


@dataclass(frozen=True)
class Calibration:
    """An error is one standard deviation."""

    mass: float
    """kg."""
    joints: Array
    """(term, joint): the factors on `_joint_terms`, whose sum is the torque that a joint gives."""
    joint_errors: Array
    masses: Array
    """The factor on the links' masses, then kg in the torso, and kg in each hand."""
    mass_errors: Array
    offset: Array
    """What is taken off the outside wrench, in the pelvis frame."""
    noise: float
    """N, the standard deviation left in the outside force, whose vertical part counts less."""

    @classmethod
    def assumed(cls, build: Build, mass: float) -> "Calibration":
        """The readings as they are."""
        joints = np.outer([value for value, _, _ in _PRIORS], np.ones(len(build.joints)))
        masses, unknown = np.array([mass / build.mass, 0, 0]), np.full(joints.shape, np.inf)
        return cls(mass, joints, unknown, masses, unknown[0, :3], np.zeros(BASE), np.inf)

    def leg_gain(self, build: Build) -> float:
        """True over reported torque: the mean over the legs, in which surer joints count more."""
        gains, errors = self.joints[GAIN, build.legs], self.joint_errors[GAIN, build.legs]
        return float(np.average(gains, weights=errors**-2))

    def unexplained(self, build: Build, sensed: Sensed, dynamics: Dynamics) -> Array:
        """The generalised force on the base and the legs that the motors do not give."""
        force = dynamics.inertial[:, : BASE + build.legs.stop] @ self.masses.astype(np.float32)
        for factors, term in zip(self.joints, _joint_terms(build, sensed), strict=True):
            force[:, BASE:] -= (factors * term)[:, build.legs]
        return force


class NoCalibration(Exception):
    """Its message says why."""


def calibrate(
    build: Build, sensed: Sensed, dynamics: Dynamics, upright: NDArray[np.bool_], mass: float | None
) -> Calibration:
    """From the `upright` rows. `mass` is the weighed one (kg), if there is any.

    Without it the readings are taken to be right on average, unless the robot would then be lighter
    than it can be: then it is taken to have its build's mass.
    """
    readings = sensed.joint_torque[:, build.legs]
    if dead := [build.joint_names[j] for j in np.flatnonzero(np.ptp(readings, axis=0) < 1e-6)]:
        which = dead[0] if len(dead) == 1 else f"{len(dead)} joints of the legs"
        raise NoCalibration(f"the torque of {which} always reads the same")
    force = Calibration.assumed(build, build.mass).unexplained(build, sensed, dynamics)
    load, lifted = _loads(build, dynamics, force)
    alone = upright[:, None] & lifted[:, ::-1]
    firm = maximum_filter1d(alone & (load > SCALE_RANGE[0]), round(_BOTH_STEPS / PERIOD), axis=0)
    for side, name in enumerate(("left", "right")):
        carried = load[alone[:, side] & firm[:, 1 - side], side]
        if len(carried) * PERIOD >= LEAST_TIME and np.median(carried) < _UNLOADED:
            raise NoCalibration(
                f"by its torques the {name} leg carries nothing while the robot stands on it. "
                "One of them may have the wrong sign"
            )
    outside = smooth(np.einsum("nij,nj->ni", dynamics.to_outside[:, :3], force), 1.0)
    carried = build.mass - (sensed.rotation[:, 2] * outside).sum(axis=1) / GRAVITY
    share = carried / (mass or build.mass)
    standing = upright & (share > SCALE_RANGE[0]) & (share < SCALE_RANGE[1])
    if standing.sum() * PERIOD < LEAST_TIME:
        raise NoCalibration(
            "the legs' torques never account for the robot's weight. Either it was not on its own "
            "feet, or the torque readings are far off"
        )
    apparent = float(np.median(carried[standing]))
    regression = _Regression(build, sensed, dynamics, standing)
    if mass is None:
        mass = apparent / regression.solve(apparent, 1.0).leg_gain(build)
        mass = mass if mass > LIGHTEST * build.mass else build.mass
    result = regression.solve(mass, mass / apparent)
    if result.noise > _MOST_NOISE:
        raise NoCalibration(
            f"torques and motion disagree by {result.noise:.0f} N throughout. Check the IMU, the "
            "torque readings and the variant"
        )
    for name, gain in zip(build.joint_names[build.legs], result.joints[GAIN], strict=False):
        if not SCALE_RANGE[0] < gain < SCALE_RANGE[1]:
            raise NoCalibration(f"the torque of {name} does not fit the robot's motion")
    return result


def _loads(build: Build, dynamics: Dynamics, force: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Rows x feet: the share of the weight on each, and whether it is clear above the other."""
    load = np.einsum("nij,nj->ni", dynamics.to_feet[:, 2::6], force) / (build.mass * GRAVITY)
    return load, dynamics.sole_depth[:, ::-1] - dynamics.sole_depth > _CLEARANCE


def _joint_terms(build: Build, sensed: Sensed) -> Iterator[Array]:
    """N m: the reading, a bias, the gear's friction, the rotor's inertia, and the reading's lag."""
    motors, speed = build.motors, sensed.joint_vel
    yield sensed.joint_torque
    yield np.ones_like(speed)
    yield -motors.dry_friction * np.tanh(speed / _SLIDING_SPEED) - motors.viscous_friction * speed
    yield -motors.armature * sensed.joint_acc
    yield np.gradient(sensed.joint_torque, PERIOD, axis=0)


class _Regression:
    """Samples of the six equations of the outside wrench, then of one equation for each joint.

    The unknowns are the factors on the joints' terms, the three masses, and the offsets.
    """

    def __init__(
        self, build: Build, sensed: Sensed, dynamics: Dynamics, standing: NDArray[np.bool_]
    ) -> None:
        self._build, count, legs = build, len(build.joints), build.legs.stop
        width = 2 * round(_WINDOW / PERIOD) - 1
        rows = np.flatnonzero(minimum_filter1d(standing, width, mode="constant"))
        rows = rows[:: max(_STRIDE, len(rows) // _MOST_SAMPLES)]

        def averaged(values: Array) -> Array:
            return smooth(smooth(values.astype(np.float32), _WINDOW), _WINDOW)[rows]

        self._masses = masses = slice(len(_PRIORS) * count, len(_PRIORS) * count + 3)
        shape = len(rows), BASE + count, masses.stop + len(_OFFSET)
        self._matrix = matrix = np.zeros(shape, np.float32)
        to_outside, joints = dynamics.to_outside, np.arange(count)
        for number, term in enumerate(_joint_terms(build, sensed)):
            on_base = to_outside[..., BASE:] * term[:, None, :legs].astype(np.float32)
            matrix[:, :BASE, number * count + joints[:legs]] = -averaged(on_base)
            matrix[:, BASE + joints, number * count + joints] = -averaged(term)
        matrix[:, :BASE, masses] = averaged(to_outside @ dynamics.inertial[:, : BASE + legs])
        matrix[:, BASE:, masses] = averaged(dynamics.inertial[:, BASE:])
        matrix[:, _OFFSET_AXES, masses.stop + np.arange(len(_OFFSET))] = -1

        force = Calibration.assumed(build, build.mass).unexplained(build, sensed, dynamics)
        load, lifted = _loads(build, dynamics, force)
        swings = minimum_filter1d(lifted & (smooth(load, 0.03) < _UNLOADED), width, axis=0)[rows]
        self._holds = np.ones(shape[:2], bool)
        self._holds[:, BASE : BASE + legs] = np.repeat(swings, legs // 2, axis=1)
        # A gear at rest takes up any small torque.
        moving = averaged(np.abs(sensed.joint_vel)) > 2 * _SLIDING_SPEED
        self._holds[:, BASE:] &= moving
        self._stepping = swings.any(axis=1)

    def solve(self, mass: float, gain: float) -> Calibration:
        """For a robot of `mass` (kg), from a first guess at the readings' common `gain`."""
        build, count, masses = self._build, len(self._build.joints), self._masses
        joints = Calibration.assumed(build, mass).joints
        joints[GAIN] = gain
        prior = np.concatenate([joints.ravel(), [1, mass - build.mass, 0], np.zeros(len(_OFFSET))])
        values, gain_spread, upper = prior, _PRIORS[GAIN][2], slice(build.legs.stop, count)
        covariance, calm = self._prior_covariance(gain_spread), np.ones(len(self._matrix))
        least = np.concatenate([_LEAST_NOISE, np.full(count, _LEAST_JOINT_NOISE)])
        for number, limit in enumerate(_OUTLIER):
            residual = (self._matrix @ values.astype(np.float32)).astype(float)
            noise = np.maximum(_spread(residual, self._holds & (calm > 0)[:, None]), least)
            # An outside wrench that the unknowns might yet explain is no push.
            size, base = residual / noise, self._matrix[:, :BASE].reshape(-1, len(prior))
            doubt = ((base @ covariance.astype(np.float32)) * base).sum(axis=1).reshape(-1, BASE)
            size[:, :BASE] = residual[:, :BASE] / np.sqrt(noise[:BASE] ** 2 + np.abs(doubt))
            calm = self._calm(size, limit)
            weight = calm[:, None] * self._holds * _biweight(size / limit)
            weight[~self._stepping, :BASE] = 0
            weight /= np.maximum(_CORRELATED, weight.sum(axis=0) / _INDEPENDENT_SAMPLES)
            rows = (np.sqrt(weight) / noise)[weight > 0][:, None] * self._matrix[weight > 0]
            rows = np.vstack([rows, self._means(calm)])
            information, spread = rows.T @ rows, self._prior_covariance(gain_spread)
            covariance = np.linalg.solve(np.eye(len(prior)) + spread @ information, spread).astype(
                float
            )
            values = prior - covariance @ (information @ prior)
            errors = np.sqrt(np.abs(np.diag(covariance)))
            # Only the legs are weighed against the mass. They tell what to expect of other joints.
            gains, sureness = values[build.legs], errors[build.legs] ** -2
            prior[upper], errors[upper] = np.average(gains, weights=sureness), gain_spread
            if number == len(_OUTLIER) // 2:
                variance = float(np.cov(gains, aweights=sureness))
                gain_spread = max(_UNSHRINK * variance**0.5, _LEAST_GAIN_SPREAD)
        offset = np.zeros(BASE)
        offset[_OFFSET_AXES] = values[masses.stop :]
        joints, joint_errors = (v[: masses.start].reshape(-1, count) for v in (values, errors))
        level_noise = float((noise / least)[:3].max() * least[0])
        return Calibration(
            mass, joints, joint_errors, values[masses], errors[masses], offset, level_noise
        )

    def _means(self, calm: Array) -> Array:
        """The outside wrench's equations over their errors, as means while stepping and at rest.

        They hold at rest too, where single samples do not: a gear then takes up small torques.
        """
        weights = calm * np.array([self._stepping, ~self._stepping])
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), _LEAST_SAMPLES)
        means = np.tensordot(weights, self._matrix[:, :BASE], 1)
        return np.concatenate(means / np.array(_MEAN_NOISE)[:, None])

    def _calm(self, residual: Array, limit: float) -> Array:
        """From 1, down to 0 in or beside a push. `residual` is in standard deviations."""
        size = np.linalg.norm(residual[:, :BASE], axis=1) / limit
        return minimum_filter1d(_biweight(size), 3)

    def _prior_covariance(self, gain_spread: float) -> Array:
        count = len(self._build.joints)
        # Whatever the links and the hands do not weigh is in the torso.
        shifts = np.array([[1, -self._build.mass, 0], [0, -2, 1]]) * [[_LINK_MASS], [_HAND_MASS]]
        own = [gain_spread, *(spread for _, _, spread in _PRIORS[1:])]
        joints = [
            common**2 + one**2 * np.eye(count)
            for (_, common, _), one in zip(_PRIORS, own, strict=True)
        ]
        legs = self._build.legs.stop
        joints[GAIN][legs:] = joints[GAIN][:, legs:] = 0
        return block_diag(*joints, shifts.T @ shifts, np.diag(np.square(_OFFSET)))


def _biweight(size: Array) -> Array:
    return np.maximum(1 - size**2, 0) ** 2


def _spread(residual: Array, holds: NDArray[np.bool_]) -> Array:
    """The standard deviation of each column where it `holds`, from its smaller values."""
    columns = (column[rows] for column, rows in zip(residual.T, holds.T, strict=True))
    # Three tenths of a normal distribution lie within 0.385 standard deviations of its middle.
    sizes = [np.quantile(np.abs(c - np.median(c)), 0.3) if len(c) else 0.0 for c in columns]
    return np.array(sizes) / 0.385
