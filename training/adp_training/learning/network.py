"""A multilayer perceptron that is exactly left-right symmetric."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from adp_training.symmetry import Mirror, signs

_INPUT_PADDING, _PADDING = 4, 16
"""The compiled passes need halves that are multiples of these."""
_HIDDEN_GAIN = 1.8
"""It keeps the size of activations through SiLU, which about halves them."""


def compute_dtype() -> torch.dtype:
    """bfloat16 where the processor multiplies it natively, else float32."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY lowers it.
    return torch.bfloat16 if wide and torch.cpu._is_avx512_bf16_supported() else torch.float32


def parity_basis(mirror: Mirror, padding: int) -> Tensor:
    """Orthonormal vectors (2 x half x components) that a reflection keeps, then that it negates.

    Zero vectors bring both halves to the same multiple of `padding`.
    """
    halves: list[list[Tensor]] = [[], []]
    unit = torch.eye(len(mirror))
    for own, (other, sign) in enumerate(zip(mirror.index, mirror.sign, strict=True)):
        for half, parity in zip(halves, (1, -1), strict=True):
            vector = unit[own] + parity * sign * unit[other]
            if own <= other and vector.any():
                half.append(vector / vector.norm())
    size = math.ceil(max(map(len, halves)) / padding) * padding
    nothing = torch.zeros(len(mirror))
    return torch.stack([torch.stack(half + [nothing] * (size - len(half))) for half in halves])


class SymmetricMlp(nn.Module):
    """Mirrored inputs give mirrored outputs, so every sample teaches both sides at no cost.

    A reflection swaps the two halves of each hidden layer. Such a layer maps what a reflection
    keeps (even) and what it negates (odd) separately, so it has two matrices of a quarter of the
    size, and only the even half has a bias. All weights are one vector.
    """

    def __init__(self, inputs: Mirror, hidden: Sequence[int], outputs: Mirror, gain: float) -> None:
        """`gain` scales the last layer's first weights."""
        super().__init__()
        later = [*(signs(*[1] * (width // 2)).pair() for width in hidden), outputs]
        self.bases = [parity_basis(inputs, _INPUT_PADDING)]
        self.bases += [parity_basis(mirror, _PADDING) for mirror in later]
        values = []
        for source, target in itertools.pairwise(self.bases):
            spread = (gain if target is self.bases[-1] else _HIDDEN_GAIN) / source.shape[2] ** 0.5
            shape = source.shape[1], target.shape[1]
            values += [spread * torch.randn(2, *shape), torch.zeros(shape[1])]
        self._shapes = [value.shape for value in values]
        self._sizes = [value.numel() for value in values]
        self.weights = nn.Parameter(torch.cat([value.flatten() for value in values]))

    def split(self, flat: Tensor) -> list[Tensor]:
        """Views of a vector like the weights: each layer's matrices (2 x in x out), then bias."""
        parts = flat.split(self._sizes)
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def layers(self) -> list[Tensor]:
        """The same network as ordinary layers: each one's matrix (out x in) and bias in turn."""
        parts, layers = self.split(self.weights), []
        for (source, target), matrices, bias in zip(
            itertools.pairwise(self.bases), parts[::2], parts[1::2], strict=True
        ):
            layers += [(target.mT @ matrices.mT @ source).sum(0), bias @ target[0]]
        return layers

    def weights_for(self, layers: Sequence[Tensor]) -> Tensor:
        """The inverse of `layers`. Of layers that are not symmetric, it keeps the part that is."""
        parts = []
        for (source, target), matrix, bias in zip(
            itertools.pairwise(self.bases), layers[::2], layers[1::2], strict=True
        ):
            parts += [(source @ matrix.T @ target.mT).flatten(), target[0] @ bias]
        return torch.cat(parts)

    def forward(self, inputs: Tensor) -> Tensor:
        """Samples x inputs to samples x outputs, computed in the precision of `inputs`."""
        return evaluate([layer.to(inputs.dtype) for layer in self.layers()], inputs)


def evaluate(layers: Sequence[Tensor], values: Tensor) -> Tensor:
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        values = functional.silu(functional.linear(values, matrix, bias))
    return functional.linear(values, layers[-2], layers[-1]).float()


def adam(parameters: Sequence[Tensor], rate: Tensor | float) -> torch.optim.Adam:
    """It follows `rate` if that is a tensor that changes in place."""
    return torch.optim.Adam(parameters, rate, betas=(0.9, 0.99), fused=True)
