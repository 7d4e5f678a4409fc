"""What the workers of a data-parallel run share, over torch.distributed.

Every worker calls `average` and `from_first` at the same points. A process that has joined no
group is a run's only worker, and these then cost nothing.
"""

import io
from typing import Any

import torch
from torch import Tensor, distributed

from adp_core.errors import AdpError
from adp_training.shared_sum import SharedSum


class WorkerLostError(AdpError):
    """Another worker has ended, or cannot be reached."""


_shared_sum: SharedSum | None = None


def use_shared_memory(shared_sum: SharedSum) -> None:
    """Call in every worker, if all are on one machine. Gloo then carries only what is rare."""
    global _shared_sum
    _shared_sum = shared_sum


def rank() -> int:
    """This worker's number. Worker 0 keeps the run's folder."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    """The number of workers."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def share(total: int) -> int:
    """This worker's part of `total`. Parts differ by at most 1."""
    return len(range(rank(), total, size()))


def average(*tensors: Tensor) -> None:
    """Replace each of `tensors` by its mean over the workers, in one exchange."""
    if size() > 1 and tensors:
        flat = _summed(torch.cat([tensor.detach().flatten() for tensor in tensors]))
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            torch.div(total.view_as(tensor), size(), out=tensor.detach())


def average_gradients(optimiser: torch.optim.Optimizer, *_: object) -> None:
    """A hook that runs before the `optimiser`'s step."""
    parameters = (p for group in optimiser.param_groups for p in group["params"])
    average(*(p.grad for p in parameters if p.grad is not None))


def from_first(value: Any) -> Any:
    """Worker 0's `value`: tensors and plain values. No code that comes with it is run."""
    if size() == 1:
        return value
    packed = io.BytesIO()
    if rank() == 0:
        torch.save(value, packed)
    content = torch.zeros(int(_summed(torch.tensor(packed.tell()))), dtype=torch.uint8)
    if rank() == 0:
        content = torch.frombuffer(packed.getbuffer(), dtype=torch.uint8)
    return torch.load(io.BytesIO(_summed(content).numpy().tobytes()), weights_only=True)


def _summed(tensor: Tensor) -> Tensor:
    if _shared_sum and tensor.dtype == torch.float32:
        _shared_sum(rank(), tensor.numpy())
        return tensor
    try:
        distributed.all_reduce(tensor)
    except RuntimeError:
        raise WorkerLostError(
            f"worker {rank()} has lost another worker, which ended or cannot be reached"
        ) from None
    return tensor
