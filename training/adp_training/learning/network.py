"""A multilayer perceptron that is exactly left-right symmetric, and quick to train on a CPU."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from adp_training.symmetry import Mirror, signs


def compute_dtype() -> torch.dtype:
    """bfloat16 where the processor multiplies it natively, else float32."""
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Network(nn.Module):
    """Mirrored inputs give mirrored outputs, so every sample teaches both sides at no cost.

    A reflection swaps the two halves of each hidden layer. The weights start unchanged by it, and
    stay so because their gradient is made so. They are one vector, which makes that, the cast to
    bfloat16, clipping and the optimiser's step one operation each.
    """

    _image: Tensor
    _image_sign: Tensor

    def __init__(self, inputs: Mirror, hidden: Sequence[int], outputs: Mirror, gain: float) -> None:
        """`gain` scales the last layer's first weights."""
        super().__init__()
        mirrors = [inputs, *(signs(*[1] * (width // 2)).pair() for width in hidden), outputs]
        self._shapes: list[tuple[int, ...]] = []
        values: list[Tensor] = []
        images, image_signs = [], []
        for source, target in itertools.pairwise(mirrors):
            row, row_sign = torch.tensor(target.index), torch.tensor(target.sign).float()
            spread = (gain if target is outputs else 1.8) / len(source) ** 0.5
            weight = spread * torch.randn(len(target), len(source))
            weight_image = row[:, None] * len(source) + torch.tensor(source.index)
            for value, image, sign in (
                (weight, weight_image, row_sign[:, None] * torch.tensor(source.sign)),
                (torch.zeros(len(target)), row, row_sign),
            ):
                self._shapes.append(tuple(value.shape))
                images.append(image.flatten() + sum(map(len, values)))
                image_signs.append(sign.flatten())
                values.append(value.flatten())
        self._sizes = [len(value) for value in values]
        self.register_buffer("_image", torch.cat(images), persistent=False)
        self.register_buffer("_image_sign", torch.cat(image_signs), persistent=False)
        self.weights = nn.Parameter(self.symmetric(torch.cat(values)))

    def symmetric(self, weights: Tensor) -> Tensor:
        """The part of `weights` that a reflection leaves unchanged."""
        return torch.addcmul(weights, weights.index_select(0, self._image), self._image_sign) / 2

    def layers(self, dtype: torch.dtype) -> list[Tensor]:
        return self.split(self.weights.to(dtype))

    def split(self, flat: Tensor) -> list[Tensor]:
        """Views of a vector like the weights: each layer's matrix and bias in turn."""
        parts = flat.split(self._sizes)
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def forward(self, inputs: Tensor) -> Tensor:
        """Samples x inputs to samples x outputs, computed in the precision of `inputs`."""
        return evaluate(self.layers(inputs.dtype), inputs)


def evaluate(layers: Sequence[Tensor], values: Tensor) -> Tensor:
    for matrix, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        values = functional.silu(functional.linear(values, matrix, bias))
    return functional.linear(values, layers[-2], layers[-1]).float()


def adam(parameters: Sequence[Tensor], rate: Tensor | float) -> torch.optim.Adam:
    """It follows `rate` if that is a tensor that changes in place."""
    return torch.optim.Adam(parameters, rate, betas=(0.9, 0.99), fused=True)
