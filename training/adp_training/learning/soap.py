"""The SOAP optimiser (Vyas et al., 2024): Adam in the eigenbases of each matrix's gradients.

Sensors and their running averages are strongly correlated. Plain Adam spends PPO's small trust
region on the few directions that they share; this moves along all of them.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from adp_training import parallel
from adp_training.learning.network import SymmetricMlp

_MOMENTUM, _SQUARES, _COVARIANCES = 0.9, 0.98, 0.97
"""Betas: the shares that running averages keep in each step."""


class _Bases(nn.Module):
    """The covariances of a layer's gradients, by rows and by columns, and their eigenvectors."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.row_covariance = nn.Buffer(torch.zeros(2, height, height))
        self.column_covariance = nn.Buffer(torch.zeros(2, width, width))
        self.rows, self.columns = (nn.Buffer(torch.eye(n).repeat(2, 1, 1)) for n in (height, width))

    def observe(self, gradients: Tensor) -> None:
        self.row_covariance.baddbmm_(gradients, gradients.mT, beta=_COVARIANCES)
        self.column_covariance.baddbmm_(gradients.mT, gradients, beta=_COVARIANCES)

    def rotate(self, matrices: Tensor) -> None:
        torch.bmm(self.rows.mT.bmm(matrices), self.columns, out=matrices)

    def rotate_back(self, matrices: Tensor) -> None:
        torch.bmm(self.rows.bmm(matrices), self.columns.mT, out=matrices)

    def pairs(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each covariance matrix, and the matrix for its eigenvectors."""
        yield from zip(self.row_covariance, self.rows, strict=True)
        yield from zip(self.column_covariance, self.columns, strict=True)


class Soap(nn.Module):
    """Its state is in buffers, so that it is saved with the module that owns it."""

    def __init__(self, network: SymmetricMlp, rotate: bool = True) -> None:
        """Without `rotate` it keeps no bases, and is Adam."""
        super().__init__()
        self._weights = network.weights.data
        self._work = torch.zeros_like(self._weights)
        matrices = network.split(self._work)[::2] if rotate else []
        self._layers = [(_Bases(*layer.shape[1:]), layer) for layer in matrices]
        """Each layer's bases, and its matrices within `_work`."""
        self.bases = nn.ModuleList(bases for bases, _ in self._layers)
        self.momentum = nn.Buffer(torch.zeros_like(self._weights))
        self.squares = nn.Buffer(torch.zeros_like(self._weights))
        self.fading = nn.Buffer(torch.ones(2))
        """Each average's beta to the power of the steps taken, for Adam's bias correction."""

    def step(self, gradient: Tensor, rate: float, observe: bool) -> None:
        """Follow `gradient`, made at most 1 long. With `observe`, it counts for the next bases."""
        work = torch.div(gradient, gradient.norm().clamp_(min=1), out=self._work)
        for bases, matrices in self._layers:
            if observe:
                bases.observe(matrices)
            bases.rotate(matrices)
        self.momentum.lerp_(work, 1 - _MOMENTUM)
        self.squares.lerp_(work.square_(), 1 - _SQUARES)
        kept = 1 - self.fading[0].mul_(_MOMENTUM).item(), 1 - self.fading[1].mul_(_SQUARES).item()
        # The bound covers the steps after a refresh, when `squares` still fits the old bases.
        torch.add(self.squares, 1e-18, out=work).rsqrt_().mul_(self.momentum).clamp_(-2, 2)
        for bases, matrices in self._layers:
            bases.rotate_back(matrices)
        self._weights.add_(work, alpha=-rate * kept[1] ** 0.5 / kept[0])

    def refresh(self) -> None:
        """Bring the bases up to date. This is the slow part, and is needed only now and then."""
        self._work.copy_(self.momentum)
        for bases, momentum in self._layers:
            bases.rotate_back(momentum)
        pairs = [pair for bases, _ in self._layers for pair in bases.pairs()]
        # Workers take turns. That also gives all the same eigenvectors, which are not unique.
        for number, (covariance, vectors) in enumerate(pairs):
            own = number % parallel.size() == parallel.rank()
            vectors[:] = torch.linalg.eigh(covariance.double())[1] * parallel.size() if own else 0
        parallel.average(*(vectors for _, vectors in pairs))
        for bases, momentum in self._layers:
            bases.rotate(momentum)
        self.momentum.copy_(self._work)
