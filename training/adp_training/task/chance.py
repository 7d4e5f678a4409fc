"""Random draws, one for each environment, from a run's own generator."""

import copy

import torch
from torch import Tensor


class Chance:
    def __init__(self, seed: int, count: int) -> None:
        self.count = count
        self.generator = torch.Generator().manual_seed(seed)

    def for_some(self, count: int) -> "Chance":
        """Draws from the same generator, for `count` of the environments."""
        some = copy.copy(self)
        some.count = count
        return some

    def zeros(self, *rows: int) -> Tensor:
        return torch.zeros(*rows, self.count)

    def _empty(self, *rows: int) -> Tensor:
        return torch.empty(*rows, self.count)

    def uniform(self, bounds: tuple[float, float], *rows: int) -> Tensor:
        return self._empty(*rows).uniform_(*bounds, generator=self.generator)

    def within(self, size: float, *rows: int) -> Tensor:
        return self.uniform((-size, size), *rows)

    def normal(self, *rows: int) -> Tensor:
        return self._empty(*rows).normal_(generator=self.generator)

    def happens(self, probability: float, *rows: int) -> Tensor:
        return self.uniform((0, 1), *rows) < probability

    def below(self, bound: int, size: int) -> Tensor:
        """`size` whole numbers from 0 to `bound - 1`."""
        return torch.randint(bound, (size,), generator=self.generator)
