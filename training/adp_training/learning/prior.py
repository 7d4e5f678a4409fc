"""The adversarial dynamics prior: a discriminator between reference and policy windows."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adp_training.config import TrainConfig
from adp_training.features import FEATURE_SCALES, NUM_FEATURES
from adp_training.learning.network import adam, compute_dtype, evaluate
from adp_training.references.store import ReferenceSet
from adp_training.task.chance import Chance
from adp_training.task.observation import column

_COMMAND = slice(-6, -3)
_LARGEST_FEATURE = 10.0


def prior_reward(score: Tensor, loss: str) -> Tensor:
    """The reward for the discriminator's raw output."""
    if loss == "cross_entropy":
        return functional.softplus(score)  # -log(1 - sigmoid(score))
    return (1 - (score - 1).square() / 4).clamp(min=0)


def discriminator_loss(reference: Tensor, policy: Tensor, loss: str) -> Tensor:
    if loss == "cross_entropy":
        return functional.softplus(-reference).mean() + functional.softplus(policy).mean()
    return (reference - 1).square().mean() + (policy + 1).square().mean()


class DynamicsPrior(nn.Module):
    """A window is its frames' scaled features end to end, oldest first."""

    def __init__(self, config: TrainConfig, references: ReferenceSet, chance: Chance) -> None:
        super().__init__()
        self._config, self._chance = config.prior, chance
        length = config.prior.window
        widths = itertools.pairwise([length * NUM_FEATURES, *config.prior.hidden, 1])
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in widths)
        self.optimisers = [adam(list(self.parameters()), config.prior.learning_rate)]

        scales = np.concatenate(list(FEATURE_SCALES.values()))
        self._scales = column(scales)
        starts = np.cumsum(references.lengths) - references.lengths
        frames = [
            start + (np.arange(count)[:, None] + np.arange(length)) % count
            for start, count in zip(starts, references.lengths, strict=True)
        ]
        windows = (references.features / scales)[np.concatenate(frames)]
        self._references = torch.tensor(windows).float().flatten(1)
        self._starts = torch.tensor(starts)
        self._lengths = torch.tensor(references.lengths)
        self._commands = self._references[self._starts, _COMMAND]

        shape = (config.environments, length, NUM_FEATURES)
        dtype = compute_dtype()
        self.windows = torch.zeros(config.ppo.rollout, *shape, dtype=dtype)
        """The rollout's: steps x environments x frames x features."""
        self._starting = torch.ones(config.environments, 1, 1, dtype=torch.bool)
        self.scores = torch.zeros(3)
        """Means: the score of references, the score of the policy, and the reward."""

    def record(self, step: int, features: Tensor, fell: Tensor) -> None:
        """Add a frame (features x environments). An episode's first frame fills its window."""
        scaled = (features / self._scales).clamp_(-_LARGEST_FEATURE, _LARGEST_FEATURE)
        frame = scaled.to(self.windows.dtype).T.contiguous()[:, None]
        window = torch.cat([self.windows[step - 1, :, 1:], frame], dim=1)
        torch.where(self._starting, frame, window, out=self.windows[step])
        self._starting[:, 0, 0] = fell

    @torch.no_grad()
    def rewards(self) -> Tensor:
        """Steps x environments, weighted."""
        layers = [parameter.to(self.windows.dtype) for parameter in self.parameters()]
        reward = prior_reward(evaluate(layers, self.windows.flatten(2))[..., 0], self._config.loss)
        self.scores[2] = reward.mean()
        return self._config.weight * reward

    def references_like(self, windows: Tensor) -> Tensor:
        """For each window, one from the clip whose command is nearest.

        Otherwise the discriminator could tell the two apart by the command alone.
        """
        nearness = windows[:, _COMMAND] @ self._commands.T - self._commands.square().sum(1) / 2
        clip = nearness.argmax(1)
        phase = self._chance.below(2**30, len(clip)) % self._lengths[clip]
        return self._references.index_select(0, self._starts[clip] + phase)

    def update(self) -> None:
        config, layers = self._config, list(self.parameters())
        windows = self.windows.flatten(2).flatten(0, 1)
        for _ in range(config.updates):
            policy = windows.index_select(0, self._chance.below(len(windows), config.batch)).float()
            reference = self.references_like(policy)
            # A penalty on references alone lets the discriminator saturate: they are too clean.
            share = torch.empty_like(policy[:, :1]).uniform_(generator=self._chance.generator)
            between = torch.lerp(reference, policy, share).requires_grad_()
            (slope,) = torch.autograd.grad(
                evaluate(layers, between).sum(), between, create_graph=True
            )
            scores = evaluate(layers, torch.stack([reference, policy]))
            loss = discriminator_loss(scores[0], scores[1], config.loss)
            loss = loss + config.gradient_penalty * slope.square().sum(1).mean()
            self.zero_grad()
            loss.backward()
            self.optimisers[0].step()
            self.scores[:2] = scores.detach().mean((1, 2))
