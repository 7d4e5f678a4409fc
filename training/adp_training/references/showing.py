"""Plots and films reference clips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from adp_core.constants import CONTROL_PERIOD as DT
from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_experiments.figures import write_figures
from adp_sim.conditions import Conditions
from adp_sim.video import Video
from adp_training.references.store import ReferenceSet
from adp_training.snapshot import CONTACT_SHARE, Snapshot

MOST_CLIPS = 12
_SHOWN_COMMAND, _SHOWN_RECORDED = (0.6, 0.0, 0.0), 3
_FILMED_STRIDES = 4
_LONGEST = round(20 / DT)
"""Frames of a clip that are shown."""

Clips = dict[str, Snapshot]
"""By title. A title that begins with `stride` is periodic."""


def chosen_clips(references: ReferenceSet, numbers: Sequence[int]) -> Clips:
    """The numbered clips or, if there are none, a forward stride or the first few recorded ones."""
    starts, count = references.lengths.cumsum() - references.lengths, len(references.lengths)
    kind, clips = "stride" if references.periodic else "clip", {}
    if not numbers:
        misses = np.linalg.norm(references.frames[starts, :3] - _SHOWN_COMMAND, axis=1)
        numbers = [int(misses.argmin())] if references.periodic else range(count)[:_SHOWN_RECORDED]
    if len(numbers) > MOST_CLIPS or not all(0 <= number < count for number in numbers):
        raise AdpError(f"choose up to {MOST_CLIPS} clips, by numbers from 0 to {count - 1}")
    for number in numbers:
        frames = references.frames[starts[number] :][: min(references.lengths[number], _LONGEST)]
        command = ", ".join(f"{value:.2f}" for value in frames[:, :3].mean(0))
        title = f"{kind} {number}, command {command}"
        clips[title] = Snapshot.from_rows(references.build, torch.tensor(frames).T)
    return clips


def plot_clips(clips: Clips, path: Path) -> None:
    figure = Figure((14, 2.7 * len(clips)), layout="constrained")
    rows = figure.subfigures(len(clips), squeeze=False)[:, 0]
    for row, (title, clip) in zip(rows, clips.items(), strict=True):
        row.suptitle(title)
        *curves, floor = row.subplots(1, 4)
        series = {
            "vertical force (body weights)": (clip.foot_load[:, 2], ["left", "right"]),
            "velocity (m/s)": (clip.in_heading(clip.com_vel), ["forward", "left", "up"]),
            "angular momentum (N m s)": (clip.in_heading(clip.momentum), ["roll", "pitch", "yaw"]),
        }
        for axes, (name, (values, labels)) in zip(curves, series.items(), strict=True):
            axes.plot(DT * np.arange(values.shape[1]), values.T, label=labels)
            axes.set(xlabel="time (s)", ylabel=name)
        for side, foot, load in zip(("left", "right"), clip.foot_pos, clip.foot_load, strict=True):
            floor.plot(*foot[:2, load[2] > CONTACT_SHARE], "s", label=f"{side} foothold")
        floor.plot(*clip.base_pos[:2], label="pelvis")
        floor.set(xlabel="x (m)", ylabel="y (m)", aspect="equal", adjustable="datalim")
        for axes in row.axes:
            axes.legend(fontsize="small")
    write_figures({path: figure}, 100)


def film_clips(clips: Clips, conditions: Conditions, path: Path) -> None:
    time = 0.0
    with Video(path, conditions) as video:
        for title, clip in clips.items():
            for pose in _poses(clip, _FILMED_STRIDES if title.startswith("stride") else 1):
                video.add_pose(time, pose, title)
                time += DT


def _poses(clip: Snapshot, repeats: int) -> Array:
    """MuJoCo's `qpos` in rows. Each repeat begins where the command has led the one before."""
    poses = [torch.cat([clip.base_pos, clip.base_quat, clip.joint_pos[clip.build.slots]]).T.numpy()]
    count, (forward, left, yaw) = len(poses[0]), clip.command[:, 0].tolist()
    headings = Rotation.from_rotvec(np.outer((np.arange(count) + 0.5) * yaw * DT, [0, 0, 1]))
    travel = headings.apply([forward * DT, left * DT, 0]).sum(0)
    turn = Rotation.from_rotvec([0, 0, count * yaw * DT])
    for _ in range(repeats - 1):
        position, quaternion, angles = np.hsplit(poses[-1], [3, 7])
        turned = (turn * Rotation.from_quat(np.roll(quaternion, -1, axis=1))).as_quat()
        poses.append(np.c_[turn.apply(position) + travel, np.roll(turned, 1, axis=1), angles])
    return np.concatenate(poses)
