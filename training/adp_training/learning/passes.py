"""A network's forward and backward passes over a rollout: compiled, or else by torch."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from adp_training.compiler import can_compile, load_compiled
from adp_training.learning.network import SymmetricMlp, compute_dtype

_SOURCE = Path(__file__).parent / "cpp" / "passes.cpp"
_FLAGS = ["-fno-strict-aliasing", "-fopenmp-simd"]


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


class _Mixing(ctypes.Structure):
    """A matrix with at most two entries in each row, as the C++ takes it."""

    _fields_ = ("rows", ctypes.c_int), ("columns", ctypes.c_void_p), ("shares", ctypes.c_void_p)

    def __init__(self, matrix: Tensor) -> None:
        # A matrix of one column gives its entry twice, and the second time with no share.
        values, columns = functional.pad(matrix, (0, 1)).abs().topk(2)
        self._columns = columns.clamp(max=matrix.shape[1] - 1).contiguous()
        self._shares = (matrix.gather(1, self._columns) * (values > 0)).contiguous()
        super().__init__(len(matrix), self._columns.data_ptr(), self._shares.data_ptr())


class CompiledPasses:
    """As `TorchPasses`, with half the arithmetic and with each tile of samples kept in cache."""

    def __init__(self, network: SymmetricMlp, samples: int, flags: Sequence[str] = ()) -> None:
        self._network = network
        self._library = load_compiled(_SOURCE, {}, [*_FLAGS, *flags])
        self._library.adp_memory.restype = ctypes.c_long
        halves = [basis.shape[1] for basis in network.bases]
        self._shape = len(halves) - 1, (ctypes.c_int * len(halves))(*halves)
        inputs, outputs = (network.bases[end].flatten(0, 1) for end in (0, -1))
        self._outputs = outputs.shape[1]
        mixings = (ctypes.byref(_Mixing(matrix)) for matrix in (inputs, outputs, outputs.T))
        self._fold_inputs, self._fold_outputs, self._unfold_outputs = mixings
        dtype = {2: torch.bfloat16, 4: torch.float32}[self._library.adp_stored_bytes()]
        self._rows = torch.zeros(samples, len(inputs), dtype=dtype)
        self._memory = torch.zeros(0, dtype=dtype)

    def _call(self, name: str, *arguments: object) -> None:
        plain = [ctypes.c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arguments]
        getattr(self._library, name)(*plain)

    def store(self, first: int, inputs: Tensor) -> None:
        count = inputs.shape[1]
        self._call("adp_fold", self._fold_inputs, inputs.contiguous(), count, self._rows[first:])

    def forward(self, chosen: Tensor, learn: bool = False) -> Tensor:
        count = len(chosen)
        if learn:
            self._memory.resize_(self._library.adp_memory(*self._shape, count))
        outputs = torch.empty(self._outputs, count)
        given = *self._shape, self._network.weights, self._rows, chosen, count, self._unfold_outputs
        self._call("adp_forward", *given, outputs, self._memory if learn else None)
        return outputs

    def backward(self, output_gradient: Tensor) -> Tensor:
        weights, count = self._network.weights, output_gradient.shape[1]
        gradient = torch.zeros(len(weights))
        given = *self._shape, weights, self._memory, count, self._fold_outputs
        self._call("adp_backward", *given, output_gradient.contiguous(), gradient)
        return gradient


def passes_for(kind: str, network: SymmetricMlp, samples: int) -> TorchPasses | CompiledPasses:
    compiled = kind == "compiled" and can_compile()
    return CompiledPasses(network, samples) if compiled else TorchPasses(network, samples)
