"""A network's forward and backward passes over a rollout: compiled, or else by torch."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from adp_training.compiler import can_compile, load_compiled
from adp_training.learning.network import SymmetricMlp, compute_dtype

_SOURCE = Path(__file__).parent / "cpp" / "passes.cpp"
_FLAGS = ["-O3", "-fno-strict-aliasing", "-fno-trapping-math", "-fopenmp-simd"]


class TorchPasses:
    """Holds the inputs of `samples` samples. Values are components x samples."""

    def __init__(self, network: SymmetricMlp, samples: int) -> None:
        self._network = network
        self._rows = torch.zeros(samples, network.bases[0].shape[2], dtype=compute_dtype())

    def store(self, first: int, inputs: Tensor) -> None:
        self._rows[first : first + inputs.shape[1]] = inputs.T

    def forward(self, chosen: Tensor, learn: bool = False) -> Tensor:
        """The outputs for the samples numbered `chosen`. `backward` needs `learn`."""
        with torch.set_grad_enabled(learn):
            self._outputs = self._network(self._rows.index_select(0, chosen)).T
        return self._outputs.detach().contiguous()

    def backward(self, output_gradient: Tensor) -> Tensor:
        """The weights' gradient, given that of the last outputs."""
        return torch.autograd.grad(self._outputs, self._network.weights, output_gradient)[0]


class CompiledPasses:
    """As `TorchPasses`, with half the arithmetic and with each tile of samples kept in cache."""

    def __init__(self, network: SymmetricMlp, samples: int, flags: Sequence[str] = ()) -> None:
        self._network = network
        self._library = load_compiled(_SOURCE, {}, [*_FLAGS, *flags])
        self._library.adp_memory.restype = ctypes.c_long
        halves = [basis.shape[1] for basis in network.bases]
        self._shape = len(halves) - 1, (ctypes.c_int * len(halves))(*halves)
        folding = network.bases[0].flatten(0, 1)
        self._components = folding.abs().topk(2).indices
        self._shares = folding.gather(1, self._components)
        self._unfolding = network.bases[-1].flatten(0, 1)
        dtype = {2: torch.bfloat16, 4: torch.float32}[self._library.adp_stored_bytes()]
        self._rows = torch.zeros(samples, len(folding), dtype=dtype)
        self._memory = torch.zeros(0, dtype=dtype)

    def _call(self, name: str, *arguments: object) -> None:
        plain = [ctypes.c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments]
        getattr(self._library, name)(*plain, torch.get_num_threads())

    def store(self, first: int, inputs: Tensor) -> None:
        count, width = inputs.shape[1], self._rows.shape[1]
        folding = self._components, self._shares
        self._call("adp_fold", inputs.contiguous(), count, width, *folding, self._rows[first:])

    def forward(self, chosen: Tensor, learn: bool = False) -> Tensor:
        count = len(chosen)
        if learn:
            self._memory.resize_(self._library.adp_memory(*self._shape, count))
        outputs = torch.empty(count, len(self._unfolding))
        given = *self._shape, self._network.weights, self._rows, chosen, count
        self._call("adp_forward", *given, outputs, self._memory if learn else None)
        return self._unfolding.T @ outputs.T

    def backward(self, output_gradient: Tensor) -> Tensor:
        weights, folded = self._network.weights, output_gradient.T @ self._unfolding.T
        parts = torch.zeros(torch.get_num_threads(), len(weights))
        self._call("adp_backward", *self._shape, weights, self._memory, len(folded), folded, parts)
        return parts.sum(0)


def passes_for(kind: str, network: SymmetricMlp, samples: int) -> TorchPasses | CompiledPasses:
    compiled = kind == "compiled" and can_compile()
    return CompiledPasses(network, samples) if compiled else TorchPasses(network, samples)
