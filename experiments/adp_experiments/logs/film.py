"""Renders the motion in a log."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from adp_core import g1
from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_experiments.logs import scan
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.pushes import FoundPush
from adp_experiments.logs.signals import PERIOD
from adp_recording.log import Log
from adp_sim.conditions import NOMINAL
from adp_sim.push import Push
from adp_sim.video import Video

MAX_SLOW = 20
_BEFORE, _AFTER = 1.0, 3.0
"""Seconds that the film of one push shows before its start, and after its end."""
_CAPTION_TIME = 0.5
"""Seconds after its end for which a push is still shown."""


@dataclass(frozen=True)
class Shot:
    """The part of a log to film: from `start` to `end` (s), or else the `push` of that number."""

    start: float = 0.0
    end: float = math.inf
    push: int | None = None
    """From 1, as in the report."""
    slow: float = 1.0
    """How many times slower than life it plays."""


def film(
    path: Path | Log,
    video: Path,
    shot: Shot,
    hands: g1.Hands = "rubber",
    mass: float | None = None,
    *,
    progress: bool = False,
) -> None:
    """Joints and attitude are as recorded. The path is estimated, and a foot is on the floor."""
    log = Log.of(path)
    if not 1 <= shot.slow <= MAX_SLOW:
        raise AdpError(f"slow motion must be from 1 to {MAX_SLOW} times, not {shot.slow:g}")
    frames, place, count = None, np.zeros(2), itertools.count()
    with ExitStack() as stack:
        for segment, start, end in _parts(log, shot, hands, mass, progress):
            estimate, pushes = segment.estimate, [trial.push for trial in segment.trials]
            conditions = NOMINAL.but(variant=estimate.build.variant, hands=hands)
            frames = frames or stack.enter_context(Video(video, conditions))
            times = np.arange(start, end, frames.period / shot.slow)
            poses = _poses(estimate, times)
            poses[:, :2] += place - poses[0, :2]
            place = poses[-1, :2]
            speed, hidden = f"  1/{shot.slow:g} speed" * (shot.slow > 1), not progress or None
            for time, pose in zip(
                tqdm(times, "filming", leave=False, disable=hidden), poses, strict=True
            ):
                now = (
                    _arrow(estimate, p) for p in pushes if p.time <= time < p.end + _CAPTION_TIME
                )
                caption = f"{time:.2f} s{speed}  estimated"
                frames.add_pose(next(count) * frames.period, pose, caption, next(now, None))


def _parts(
    log: Log, shot: Shot, hands: g1.Hands, mass: float | None, progress: bool
) -> Iterator[tuple[scan.Segment, float, float]]:
    """The segments that `shot` touches, each with the start and the end of its part of it."""
    count, duration, found = 0, 0.0, False
    for segment in scan.scan(log, hands, mass, progress):
        (begin, end), duration = segment.recording.span, segment.recording.duration
        if shot.push is None:
            start, stop = max(shot.start, begin), min(shot.end, end, duration)
            if shot.start >= 0 and start < stop:
                found = True
                yield segment, start, stop
            if shot.end <= end:
                break
        elif 0 < shot.push - count <= len(segment.trials):
            push = segment.trials[shot.push - count - 1].push
            yield segment, max(push.time - _BEFORE, 0), min(push.end + _AFTER, duration)
            return
        count += len(segment.trials)
    if shot.push is not None:
        raise AdpError(f"there is no push {shot.push}: {count} were found in {log.path}")
    if not found:
        raise AdpError(
            f"nothing to film from {shot.start:g} to {min(shot.end, duration):g} s in {log.path}"
        )


def _poses(estimate: Estimate, times: Array) -> Array:
    """MuJoCo's `qpos` at each time, from between the estimate's rows."""
    # With no foot on the floor for long, the velocity is only the accelerometer's drift.
    grounded = np.convolve(estimate.contacts.any(axis=1), np.ones(round(1 / PERIOD))) > 0
    path = np.cumsum(estimate.pelvis_velocity[:, :2] * grounded[: len(estimate.time), None], axis=0)
    height = np.maximum(estimate.height, estimate.build.capsules[estimate.build.base_link].radius)
    quaternion = estimate.quaternion
    flips = np.cumsum((quaternion * np.roll(quaternion, 1, axis=0)).sum(axis=1) < 0)
    columns = path * PERIOD, height, quaternion * (-1.0) ** flips[:, None], estimate.joint_pos
    return np.transpose([np.interp(times, estimate.time, c) for c in np.column_stack(columns).T])


def _arrow(estimate: Estimate, found: FoundPush) -> tuple[Push, Array]:
    """The push, and its direction in the world."""
    angle = math.radians(found.direction) + estimate.heading[estimate.row(found.time)]
    return found.as_force(), np.array([math.cos(angle), math.sin(angle), 0.0])
