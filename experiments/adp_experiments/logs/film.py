"""Renders the motion in a log."""

from pathlib import Path

import numpy as np
from tqdm import trange

from adp_core.errors import AdpError
from adp_experiments.logs.estimate import PERIOD, estimate_motion
from adp_experiments.logs.outcomes import find_trials
from adp_recording.arrays import read_log
from adp_sim.conditions import NOMINAL
from adp_sim.video import Video

_CAPTION_TIME = 1.5
"""Seconds for which a push is named."""


def film(
    path: Path, video: Path, start: float = 0.0, end: float = np.inf, *, progress: bool = False
) -> None:
    """Joints and attitude are as recorded. The path is estimated, and a foot is on the floor."""
    recording = read_log(path, PERIOD, progress=progress)
    estimate = estimate_motion(recording, progress=progress)
    if not (start >= 0 and start < min(end, recording.duration)):
        raise AdpError(f"nothing to film: {path} runs from 0 to {recording.duration:.1f} s")
    pushes = [trial.push for trial in find_trials(recording, estimate)]
    first, last = estimate.row(start), estimate.row(min(end, recording.duration))
    # With no foot on the floor for long, the velocity is only the accelerometer's drift.
    grounded = np.convolve(estimate.contacts.any(axis=1), np.ones(round(1 / PERIOD))) > 0
    rows, build = slice(first, last + 1), estimate.build
    place = np.cumsum(estimate.pelvis_velocity[rows, :2] * grounded[rows, None], axis=0)
    lowest = build.capsules[build.base_link].radius
    with Video(video, NOMINAL.but(variant=build.variant)) as frames:
        for row in trange(
            first, last + 1, desc="filming", leave=False, disable=not progress or None
        ):
            time = estimate.time[row]
            caption = f"{time:.1f} s  path estimated"
            for push in pushes:
                if 0 <= time - push.time < _CAPTION_TIME:
                    caption += f"  push of about {push.impulse:.0f} N s"
            base = [*place[row - first] * PERIOD, max(estimate.height[row], lowest)]
            qpos = np.concatenate([base, estimate.quaternion[row], estimate.joint_pos[row]])
            frames.add_pose(time - estimate.time[first], qpos, caption)
