"""Random draws from a run's own generator."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class RandomSource:
    """A draw has the shape `rows`, then one value for each of `count` environments."""

    generator: torch.Generator
    count: int

    def subset(self, count: int) -> "RandomSource":
        """Draws from the same generator, for `count` of the environments."""
        return RandomSource(self.generator, count)

    def uniform(self, bounds: tuple[float, float], *rows: int) -> Tensor:
        return torch.empty(*rows, self.count).uniform_(*bounds, generator=self.generator)

    def within(self, size: float, *rows: int) -> Tensor:
        return self.uniform((-size, size), *rows)

    def normal(self, *rows: int) -> Tensor:
        return torch.randn(*rows, self.count, generator=self.generator)

    def bernoulli(self, probability: float, *rows: int) -> Tensor:
        return self.uniform((0, 1), *rows) < probability

    def integers(self, bound: int) -> Tensor:
        """From 0 to `bound - 1`."""
        return torch.randint(bound, (self.count,), generator=self.generator)
