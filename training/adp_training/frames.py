"""`adp_core.frames` for batches of tensors, which have components first and environments last."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from adp_core import frames


def column(values: object) -> Tensor:
    """Constants as a column, which broadcasts over environments."""
    return torch.tensor(np.asarray(values), dtype=torch.float32)[..., None]


def heading_of(quaternion: Tensor) -> Tensor:
    """Cosine and sine of the yaw of the body's x axis, from w x y z."""
    w, x, y, z = quaternion
    forward = torch.stack([0.5 - y * y - z * z, x * y + w * z])
    return forward * (forward.square().sum(0) + 1e-12).rsqrt()


def up_of(quaternion: Tensor) -> Tensor:
    """The outer frame's z axis in the frame of the body whose attitude is w x y z."""
    w, x, y, z = quaternion
    return torch.stack([x * z - w * y, y * z + w * x, 0.5 - x * x - y * y]).mul_(2)


def into_heading(vectors: Tensor, heading: Tensor) -> Tensor:
    """Turn `vectors` (..., 3, environments) from the floor's frame into the heading frame."""
    x, y, z = vectors.unbind(-2)
    cosine, sine = heading
    return torch.stack([cosine * x + sine * y, cosine * y - sine * x, z], dim=-2)


def into_body(vector: Tensor, quaternion: Tensor) -> Tensor:
    """Turn `vector` from the outer frame into that of the body whose attitude is w x y z."""
    axis, cross = quaternion[1:], cast(Any, frames.cross)
    twice = 2 * torch.stack(cross(vector, axis))  # Several times faster than torch.cross here.
    return vector + quaternion[0] * twice + torch.stack(cross(twice, axis))
