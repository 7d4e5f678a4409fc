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
    """The rotation (3 x 3 x environments) into the heading frame, from an attitude w x y z."""
    w, x, y, z = quaternion
    forward = torch.stack([0.5 - y * y - z * z, x * y + w * z])
    cos, sin = forward * (forward.square().sum(0) + 1e-12).rsqrt()
    zero = torch.zeros_like(cos)
    return torch.stack([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1]).unflatten(0, (3, 3))


def up_of(quaternion: Tensor) -> Tensor:
    """The outer frame's z axis in the frame of the body whose attitude is w x y z."""
    w, x, y, z = quaternion
    return torch.stack([x * z - w * y, y * z + w * x, 0.5 - x * x - y * y]).mul_(2)


def into_heading(vectors: Tensor, heading: Tensor) -> Tensor:
    """Turn `vectors` (..., 3, environments) from the floor's frame into the heading frame."""
    return (heading * vectors.unsqueeze(-3)).sum(-2)


def into_body(vector: Tensor, quaternion: Tensor) -> Tensor:
    """Turn `vector` from the outer frame into that of the body whose attitude is w x y z."""
    (w, *axis), cross = quaternion, cast(Any, frames.cross)
    twice = 2 * torch.stack(cross(vector.unbind(), axis))  # torch.cross is several times slower.
    return vector + w * twice + torch.stack(cross(twice.unbind(), axis))
