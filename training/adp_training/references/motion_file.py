"""Reads a motion clip of the G1 from a CSV file, and refuses one that is not as it should be."""

import csv
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_core.g1 import STANDARD
from adp_core.slots import NUM_SLOTS, SLOT_NAMES

COLUMNS = 7 + NUM_SLOTS
MAX_BYTES = 32 * 2**20
_LAYOUT = f"x, y and z of the pelvis, its quaternion as x y z w, and {NUM_SLOTS} joint angles"
_HEIGHTS = (0.4, 1.1)
"""m, between which the pelvis of a robot on its feet is most of the time."""
_PAST_RANGE = 0.3
"""rad by which a retargeted joint may pass its range."""


def read_motion(path: Path) -> Array:
    """Frames x `COLUMNS`: position (m), unit quaternion (x y z w) and angles (rad, by slot)."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AdpError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a clip")
        # Only numbers are read, so a heading in another encoding does no harm.
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
        frames = _numbers(lines)
        _check(frames)
    except OSError as error:
        raise AdpError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, csv.Error) as error:
        raise AdpError(f"{path} is not a usable motion clip: {error}") from None
    frames[:, 3:7] /= np.linalg.norm(frames[:, 3:7], axis=1, keepdims=True)
    return frames


def _numbers(lines: list[str]) -> Array:
    if lines and "\0" in lines[0]:
        raise ValueError("it is not UTF-8 text. Save it as CSV UTF-8")
    frames: list[list[float]] = []
    for number, cells in enumerate(csv.reader(lines), 1):
        if not "".join(cells).strip():
            continue
        cells = cells if cells[-1].strip() else cells[:-1]
        if len(cells) != COLUMNS:
            raise ValueError(
                f"line {number} has {len(cells)} columns between commas, not {COLUMNS}: {_LAYOUT}"
            )
        try:
            frames.append(list(map(float, cells)))
        except ValueError as error:
            is_heading = not frames and all(cell.strip()[:1].isalpha() for cell in cells)
            if not is_heading:
                raise ValueError(f"line {number}: {error}") from None
        if frames and not np.isfinite(frames[-1]).all():
            raise ValueError(f"line {number} holds a number that is not finite")
    if not frames:
        raise ValueError("it has no frames")
    return np.array(frames)


def _check(frames: Array) -> None:
    height, lengths = np.median(frames[:, 2]), np.linalg.norm(frames[:, 3:7], axis=1)
    if not _HEIGHTS[0] < height < _HEIGHTS[1]:
        raise ValueError(f"its median z is {height:g}. Positions are in metres, with z up")
    if abs(lengths - 1).max() > 0.05:
        raise ValueError(f"columns 4 to 7 are not a unit quaternion. A row is {_LAYOUT}")
    if np.median(Rotation.from_quat(frames[:, 3:7]).as_matrix()[:, 2, 2]) < 0.5:
        raise ValueError("its pelvis is not upright. The quaternion's order is x y z w")
    excess = np.maximum(STANDARD.lower - frames[:, 7:], frames[:, 7:] - STANDARD.upper)
    if excess.max() > _PAST_RANGE:
        frame, slot = np.unravel_index(excess.argmax(), excess.shape)
        raise ValueError(
            f"{SLOT_NAMES[slot]} is {frames[frame, 7 + slot]:g} in frame {frame + 1}, outside its "
            "range. Angles are in rad, in the order of the motors"
        )
