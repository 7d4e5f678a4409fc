"""The SOAP optimiser (Vyas et al., 2024): Adam in the eigenbases of each matrix's gradients.

Sensors and their running averages are strongly correlated. Plain Adam spends PPO's small trust
region on the few directions that they share; this moves along all of them.
"""

import torch
from torch import Tensor, nn

from adp_training.learning.network import Network

_MOMENTUM, _SQUARES, _COVARIANCES = 0.9, 0.98, 0.97
"""The shares that running averages keep in each step."""


class _Bases(nn.Module):
    """The covariances of one matrix's gradient, by rows and by columns, and their eigenvectors."""

    row_covariance: Tensor
    column_covariance: Tensor
    rows: Tensor
    columns: Tensor

    def __init__(self, height: int, width: int, dtype: torch.dtype) -> None:
        super().__init__()
        for name, size in ("row", height), ("column", width):
            self.register_buffer(f"{name}_covariance", torch.zeros(size, size))
            self.register_buffer(f"{name}s", torch.eye(size, dtype=dtype))

    def observe(self, gradient: Tensor) -> None:
        self.row_covariance.addmm_(gradient, gradient.T, beta=_COVARIANCES)
        self.column_covariance.addmm_(gradient.T, gradient, beta=_COVARIANCES)

    def rotate(self, matrix: Tensor) -> None:
        matrix.copy_(self.rows.T @ matrix.to(self.rows.dtype) @ self.columns)

    def rotate_back(self, matrix: Tensor) -> None:
        matrix.copy_(self.rows @ matrix.to(self.rows.dtype) @ self.columns.T)

    def refresh(self) -> None:
        self.rows.copy_(torch.linalg.eigh(self.row_covariance.double())[1])
        self.columns.copy_(torch.linalg.eigh(self.column_covariance.double())[1])


class Soap(nn.Module):
    """Its state is in buffers, so that it is saved with the module that owns it."""

    momentum: Tensor
    squares: Tensor
    fading: Tensor
    """How much of the initial zeros is left in the two averages."""

    def __init__(self, network: Network, dtype: torch.dtype) -> None:
        """Rotations are done in `dtype`."""
        super().__init__()
        matrices = network.split(network.weights)[::2]
        self.bases = nn.ModuleList(
            _Bases(len(matrix), matrix.shape[1], dtype) for matrix in matrices
        )
        self.register_buffer("momentum", torch.zeros_like(network.weights.data))
        self.register_buffer("squares", torch.zeros_like(network.weights.data))
        self.register_buffer("fading", torch.ones(2))

    def _matrices(self, network: Network, flat: Tensor) -> list[tuple[_Bases, Tensor]]:
        return list(zip(self.bases, network.split(flat)[::2], strict=True))  # type: ignore[arg-type]

    @torch.no_grad()
    def step(self, network: Network, rate: float, observe: bool) -> None:
        """Follow the network's gradient, made symmetric and at most 1 long, and clear it.

        With `observe`, the gradient also counts towards the next bases.
        """
        assert network.weights.grad is not None
        gradient, network.weights.grad = network.symmetric(network.weights.grad), None
        gradient /= gradient.norm().clamp_(min=1)
        for bases, matrix in self._matrices(network, gradient):
            if observe:
                bases.observe(matrix)
            bases.rotate(matrix)
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        self.squares.lerp_(gradient.square_(), 1 - _SQUARES)
        kept = 1 - self.fading[0].mul_(_MOMENTUM), 1 - self.fading[1].mul_(_SQUARES)
        # The bound covers the steps after a refresh, when `squares` still fits the old bases.
        change = (self.momentum / self.squares.sqrt().add_(1e-9)).clamp_(-2, 2)
        for bases, matrix in self._matrices(network, change):
            bases.rotate_back(matrix)
        network.weights.addcmul_(network.symmetric(change), -rate * kept[1].sqrt() / kept[0])

    @torch.no_grad()
    def refresh(self, network: Network) -> None:
        """Bring the bases up to date. This is the slow part, and is needed only now and then."""
        for bases, momentum in self._matrices(network, self.momentum):
            bases.rotate_back(momentum)
            bases.refresh()
            bases.rotate(momentum)
