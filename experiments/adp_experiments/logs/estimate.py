"""Estimates what the G1 does not sense, from its IMU, encoders and motor torques alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation
from tqdm import trange

from adp_core import frames, g1
from adp_core.build import Build
from adp_core.constants import GRAVITY, Array
from adp_core.errors import AdpError
from adp_experiments.logs import odometry
from adp_experiments.logs.dynamics import Body, Sensed
from adp_recording.arrays import Recording
from adp_recording.states import States

PERIOD = 0.01
"""Seconds between two rows."""
LONGEST_GAP = 0.035
"""Seconds without a state that are bridged."""
MASS_RANGE = (0.9, 1.6)
"""Multiples of the build's mass. If the legs carry less, a harness carries the rest."""

_BLOCK = 2000
_TOUCHING, _LIFTED = 0.25, 0.1
"""Shares of the weight on a foot at which its contact begins and ends."""
_FORCE_NOISE = 80.0
"""N: the noise of a foot's estimated force seldom exceeds this."""
_WALKING_TILT = 0.35
_FRICTION_PRIOR = 2e4
"""N^2: the weight of the published friction, which decides for a robot that hardly moves."""


@dataclass(frozen=True)
class Estimate:
    """One row each `PERIOD`. The world frame is the IMU's: z is up, and the heading drifts."""

    build: Build
    time: Array
    known: NDArray[np.bool_]
    """False in a gap of the log."""
    mass: float
    """kg, estimated from the legs' torques."""
    friction: float
    """Gear friction in the legs, as a multiple of the published one."""
    quaternion: Array
    """Of the pelvis, w x y z."""
    heading: Array
    """rad, not wrapped."""
    tilt: Array
    """rad."""
    joint_pos: Array
    """rad, of the build's own joints."""
    height: Array
    """m, of the pelvis above the lowest point of the soles."""
    pelvis_velocity: Array
    com_velocity: Array
    """m/s."""
    angular_momentum: Array
    """kg m^2/s, about the centre of mass."""
    foot_forces: Array
    """(row, foot, 3), N, of the floor on the left and the right foot."""
    contacts: NDArray[np.bool_]
    outside_force: Array
    """N, of everything but gravity and the floor under the feet."""

    @property
    def weight(self) -> float:
        """N."""
        return self.mass * GRAVITY

    def row(self, time: float) -> int:
        """The index of the row that is nearest to `time`."""
        return min(max(round((time - self.time[0]) / PERIOD), 0), len(self.time) - 1)

    @cached_property
    def heading_velocity(self) -> Array:
        """m/s forward and left, of the centre of mass."""
        return frames.in_heading_frame(self.com_velocity, self.heading)


def smooth(values: Array, seconds: float) -> Array:
    """The mean over a window that is centred on each row."""
    return uniform_filter1d(values, round(seconds / PERIOD) | 1, axis=0, mode="nearest")


def estimate_motion(
    recording: Recording, hands: g1.Hands = "rubber", *, progress: bool = False
) -> Estimate:
    """`recording` is read with a period of `PERIOD`. Only its states and its variant are used."""
    states, path = recording.states, recording.log.path
    if recording.duration < 10 * PERIOD:
        raise recording.log.lacks(f"{10 * PERIOD:g} s of states, the least to estimate from")
    if (spacing := np.median(np.diff(states.time))) > LONGEST_GAP:
        raise AdpError(
            f"{path} has only {1 / spacing:.0f} states a second, too few to tell forces. "
            "Record /lowstate, not /lf/lowstate"
        )
    try:
        # Some simulators leave `mode_machine` at 0.
        body = Body(g1.build_of(recording.variant or g1.STANDARD.variant, hands))
    except AdpError as error:
        raise AdpError(f"{path}: {error}") from None
    time = states.time[0] + PERIOD * np.arange((states.time[-1] - states.time[0]) // PERIOD + 1)
    starts = trange(
        0, len(time), _BLOCK, desc="estimating", leave=False, disable=not progress or None
    )
    blocks = [_block(body, states, time, start) for start in starts]
    rows = {name: np.concatenate([b.pop(name) for b in blocks]) for name in list(blocks[0])}

    known, tilt = rows["known"], rows["tilt"]
    scale, friction = _calibrate(rows["outside_force"], known & (tilt < _WALKING_TILT), body.mass)
    parts, weight = np.array([scale, 1.0, friction]), scale * body.mass * GRAVITY
    foot_forces, outside = rows["foot_forces"] @ parts, rows["outside_force"] @ parts
    # The floor cannot pull on a foot. An apparent pull is the error of a leg in a fast swing.
    pull = np.minimum(foot_forces[..., 2] + _FORCE_NOISE, 0)
    foot_forces[..., 2] -= pull
    outside[:, 2] += pull.sum(axis=1)
    load = smooth(foot_forces[..., 2], 0.03) / weight
    # A foot that rolls over an edge rests only there: at its centre of pressure.
    pressure = _centre_of_pressure(rows["foot_wrench"] @ parts, *body.sole)
    point = rows["foot_twist"][..., :3] + np.cross(rows["foot_twist"][..., 3:], pressure)
    foot_velocity = np.einsum("nfij,nfj->nfi", rows["foot_rotation"], point)
    from_feet = rows["imu_relative_velocity"][:, None] - foot_velocity
    contact_weight = np.clip((load - _LIFTED) / (1 - _LIFTED), 0, 1)
    change = (rows["acceleration"][1:] + rows["acceleration"][:-1]) / 2 * PERIOD
    imu_velocity = odometry.fuse(change, from_feet, contact_weight, PERIOD, known)
    pelvis = imu_velocity - rows["imu_relative_velocity"]
    return Estimate(
        build=body.build,
        time=time,
        known=known,
        mass=scale * body.mass,
        friction=friction,
        quaternion=rows["quaternion"],
        heading=np.unwrap(rows["heading"].astype(float)),
        tilt=tilt,
        joint_pos=rows["joint_pos"],
        height=rows["height"],
        pelvis_velocity=pelvis,
        com_velocity=pelvis + rows["com_velocity"],
        angular_momentum=scale * rows["angular_momentum"],
        foot_forces=foot_forces,
        contacts=_contacts(load),
        outside_force=outside * known[:, None],
    )


def _block(body: Body, states: States, time: Array, start: int) -> dict[str, np.ndarray]:
    """World-frame quantities of `_BLOCK` rows, in single precision."""
    rows = np.arange(start - 1, min(start + _BLOCK, len(time)) + 1)
    at = time[np.clip(rows, 0, len(time) - 1)]
    after = np.clip(np.searchsorted(states.time, at), 1, len(states.time) - 1)
    spacing = states.time[after] - states.time[after - 1]
    share = ((at - states.time[after - 1]) / spacing)[:, None]

    def resampled(values: np.ndarray) -> Array:
        return (1 - share) * values[after - 1] + share * values[after]

    def derivative(values: Array) -> Array:
        return (values[2:] - values[:-2]) / (2 * PERIOD)

    def filtered(values: Array) -> Array:
        """Smoothed as much as by `derivative`, so that torques and accelerations match."""
        return (values[2:] + 2 * values[1:-1] + values[:-2]) / 4

    earlier, later = states.quaternion[after - 1], states.quaternion[after]
    later = np.where((earlier * later).sum(axis=1, keepdims=True) < 0, -later, later)
    attitude = Rotation.from_quat(np.roll((1 - share) * earlier + share * later, -1, axis=1)[1:-1])
    rotation, slots = attitude.as_matrix(), body.build.slots
    heading, tilt = frames.headings_and_tilts(rotation)
    gyro, joint_vel = resampled(states.gyro), resampled(states.joint_vel)[:, slots]
    sensed = Sensed(
        rotation=rotation,
        gyro=gyro[1:-1],
        gyro_rate=derivative(gyro),
        accelerometer=filtered(resampled(states.accelerometer)),
        joint_pos=resampled(states.joint_pos)[1:-1, slots],
        joint_vel=joint_vel[1:-1],
        joint_acc=derivative(joint_vel),
        joint_torque=filtered(resampled(states.joint_torque))[:, slots],
    )
    block = vars(body.solve(sensed)) | {
        "quaternion": np.roll(attitude.as_quat(), 1, axis=1),
        "heading": heading,
        "tilt": tilt,
        "joint_pos": sensed.joint_pos,
        "acceleration": attitude.apply(sensed.accelerometer) - [0, 0, GRAVITY],
        "imu_relative_velocity": attitude.apply(np.cross(sensed.gyro, body.imu)),
    }
    known = spacing[1:-1] <= LONGEST_GAP
    return {name: values.astype(np.float32) for name, values in block.items()} | {"known": known}


def _calibrate(outside: Array, upright: NDArray[np.bool_], mass: float) -> tuple[float, float]:
    """The factors on mass and friction with which an unpushed robot has no outside force."""
    weight, brief, long = mass * GRAVITY, smooth(outside, 0.1), smooth(outside[:, 2], 1.0)
    scale = friction = 1.0
    for _ in range(2):
        scales = -(long[:, 1] + friction * long[:, 2]) / np.maximum(long[:, 0], 0.1 * weight)
        unpushed = upright & (scales > MASS_RANGE[0]) & (scales < MASS_RANGE[1])
        if unpushed.sum() * PERIOD < 1:
            break
        scale = float(np.median(scales[unpushed]))
        residual, regressor = brief[unpushed] @ [scale, 1.0, friction], brief[unpushed, :, 2]
        calm = np.linalg.norm(residual, axis=1) < 0.25 * weight
        change = (regressor[calm] * residual[calm]).sum() / (
            np.square(regressor[calm]).sum() + _FRICTION_PRIOR
        )
        friction = float(np.clip(friction - change, 0, 1.5))
    return scale, friction


def _centre_of_pressure(wrench: Array, low: Array, high: Array) -> Array:
    (fx, fy, fz, mx, my, _), depth = np.moveaxis(wrench, -1, 0), low[2]
    fz = np.maximum(fz, 1.0)
    point = np.stack([(depth * fx - my) / fz, (depth * fy + mx) / fz, np.zeros_like(fz)], axis=-1)
    return np.clip(point, low, high)


def _contacts(load: Array) -> NDArray[np.bool_]:
    """With hysteresis: between the two thresholds a foot keeps its last state."""
    decided = (load > _TOUCHING) | (load < _LIFTED)
    last = np.maximum.accumulate(np.where(decided, np.arange(len(load))[:, None], 0))
    return np.take_along_axis(load > _TOUCHING, last, axis=0)
