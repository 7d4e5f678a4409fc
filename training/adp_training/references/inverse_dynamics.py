"""Turns motion clips, which hold only poses, into references with momentum and foot forces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pinocchio as pin
from scipy import ndimage, optimize, signal
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD as DT
from adp_core.constants import GRAVITY, Array
from adp_core.errors import AdpError
from adp_core.frames import headings_and_tilts, in_heading_frame
from adp_core.urdf import sole_points
from adp_training.references.body import RigidBody
from adp_training.references.motion_file import read_motion
from adp_training.references.store import ReferenceSet
from adp_training.snapshot import Snapshot

RATES = (20.0, 2000.0)
"""Frames a second that a clip may have."""
_CUTOFF = 8.0
"""Hz. Two derivatives would turn anything faster, which is mostly rounding, into large forces."""
_COMMAND_TIME = 1.0
"""Seconds. A frame's command is the mean velocity over this long, and no clip may be shorter."""
_TOUCHING, _STILL = 0.006, 0.5
"""m above the lowest corner of a sole, and m/s, at which a corner is leaving the floor."""
_PYRAMID = np.array([[0.8, 0, 1], [-0.8, 0, 1], [0, 0.8, 1], [0, -0.8, 1]])
"""The forces that friction allows at a point are the positive sums of these."""
_LEVER, _EFFORT = 0.5, 0.05
"""A moment counts like a force at this many m. A force at a resting corner costs this share."""
_MOST_UNEXPLAINED = 0.25
"""Of the weight, as the median over frames."""


def references_from(paths: Sequence[Path], rate: float, build: Build) -> ReferenceSet:
    """One clip for each file, whose frames come `rate` times a second."""
    if not RATES[0] <= rate <= RATES[1]:
        raise AdpError(
            f"a clip must have {RATES[0]:g} to {RATES[1]:g} frames a second, not {rate:g}"
        )
    clips = [_clip(path, rate, build).rows().T.numpy() for path in paths]
    return ReferenceSet(
        build, np.array([len(clip) for clip in clips]), np.concatenate(clips), False
    )


def _clip(path: Path, rate: float, build: Build) -> Snapshot:
    frames, body = read_motion(path), RigidBody(build)
    if len(frames) <= _COMMAND_TIME * rate:
        raise AdpError(f"{path} has {len(frames)} frames, and a clip must last {_COMMAND_TIME:g} s")
    poses, speeds = _resampled(frames[:, np.r_[:7, 7 + build.slots]], rate)
    model, data, corners = body.model, body.model.createData(), sole_points(build)
    links, rows = [model.getFrameId(link) for link in build.foot_links], []
    for pose, speed in zip(poses, speeds, strict=True):
        momentum = pin.computeCentroidalMomentum(model, data, pose, speed).vector.copy()
        feet = [pin.updateFramePlacement(model, data, link) for link in links]
        places = [np.r_[[f.translation], f.translation + corners @ f.rotation.T] for f in feet]
        rows.append((data.com[0].copy(), momentum, np.array(places)))
    com, momentum, feet_at = map(np.array, zip(*rows, strict=True))
    floor = np.array([0, 0, np.percentile(feet_at[..., 2].min(axis=(1, 2)), 25)])
    com, feet_at = com - floor, feet_at - floor

    wrenches = np.diff(momentum, axis=0) / (DT * body.mass * GRAVITY) + np.eye(6)[2]
    loads, unexplained = _foot_loads(wrenches, com, feet_at[:, :, 1:])
    if unexplained > _MOST_UNEXPLAINED:
        raise AdpError(
            f"{path}: forces at the feet leave {unexplained:.0%} of the weight unexplained. Check "
            f"that it has {rate:g} frames a second, that its quaternion is x y z w, and that the "
            "robot is on its feet on a level floor"
        )
    turns = Rotation.from_quat(poses[:, 3:7])
    heading, velocity = headings_and_tilts(turns.as_matrix())[0], momentum[:, :3] / body.mass
    motion = np.c_[in_heading_frame(velocity, heading), np.gradient(np.unwrap(heading), DT)]
    states = {
        "command": ndimage.uniform_filter1d(motion, round(_COMMAND_TIME / DT), axis=0),
        "com_vel": velocity,
        "momentum": momentum[:, 3:],
        "base_pos": poses[:, :3] - floor,
        "base_quat": poses[:, [6, 3, 4, 5]],
        "base_vel": turns.apply(speeds[:, :3]),
        "base_ang_vel": speeds[:, 3:6],
        "joint_pos": poses[:, 7:],
        "joint_vel": speeds[:, 6:],
        "foot_pos": feet_at[:, :, 0],
    }
    means = {"momentum_rate": np.diff(momentum[:, 3:], axis=0) / DT, "foot_load": loads}
    fields = {name: values[1:] for name, values in states.items()} | means
    return Snapshot.of(build, **{name: np.moveaxis(v, 0, -1) for name, v in fields.items()})


def _resampled(frames: Array, rate: float) -> tuple[Array, Array]:
    """Pinocchio's configuration and velocity in each control period."""
    quaternions = frames[:, 3:7]
    quaternions[1:] *= np.cumprod(np.sign((quaternions[1:] * quaternions[:-1]).sum(1)))[:, None]
    smooth = signal.sosfiltfilt(signal.butter(4, _CUTOFF, fs=rate, output="sos"), frames, axis=0)
    spline = CubicSpline(np.arange(len(frames)) / rate, smooth)
    times = np.arange(0, spline.x[-1], DT)
    poses, rates = spline(times), spline(times, 1)
    turns = Rotation.from_quat(poses[:, 3:7])
    poses[:, 3:7] = turns.as_quat()
    axis, scalar = poses[:, 3:6], poses[:, 6:7]
    turning = 2 * (scalar * rates[:, 3:6] - rates[:, 6:7] * axis - np.cross(axis, rates[:, 3:6]))
    return poses, np.c_[turns.apply(rates[:, :3], inverse=True), turning, rates[:, 7:]]


def _foot_loads(wrenches: Array, com: Array, corners: Array) -> tuple[Array, float]:
    """The feet's forces that best give each wrench, and the median of what they leave.

    Wrenches and forces are in body weights, about the centre of mass, for each interval between two
    frames. Where both feet could give a wrench, corners that lie low and still are preferred.
    """
    speeds = np.linalg.norm(np.diff(corners, axis=0), axis=-1) / DT
    corners, com = (corners[1:] + corners[:-1]) / 2, (com[1:] + com[:-1]) / 2
    heights = corners[..., 2] - corners[..., 2].min(axis=(1, 2), keepdims=True)
    costs = _EFFORT * (1 + (heights / _TOUCHING) ** 2 + (speeds / _STILL) ** 2)
    edges = np.broadcast_to(_PYRAMID, (*corners.shape[1:3], *_PYRAMID.shape))
    scales, loads, left = np.repeat([1, 1 / _LEVER], 3), [], []
    for wrench, levers, cost in zip(wrenches, corners - com[:, None, None], costs, strict=True):
        effects = np.concatenate([edges, np.cross(levers[:, :, None], edges)], -1).reshape(-1, 6)
        matrix = np.r_[(effects * scales).T, np.diag(np.repeat(cost, len(_PYRAMID)))]
        target = np.r_[wrench * scales, np.zeros(len(effects))]
        # SciPy gives up after three iterations a column, and a few frames of a walk need four.
        sizes, _ = optimize.nnls(matrix, target, maxiter=100 * len(effects))
        loads.append((sizes[:, None] * effects[:, :3]).reshape(2, -1, 3).sum(1))
        left.append(np.linalg.norm((sizes @ effects - wrench) * scales))
    return np.array(loads), float(np.median(left))
