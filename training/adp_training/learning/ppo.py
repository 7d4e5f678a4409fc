"""Proximal policy optimisation with a privileged critic.

Components come first and samples last. Gradients of the losses are written out, since autograd
would take longer over them than the networks do.
"""

import math

import torch
from torch import Tensor, nn

from adp_training.config import TrainConfig
from adp_training.learning.actor import Actor
from adp_training.learning.network import Network, adam
from adp_training.learning.passes import passes_for
from adp_training.learning.soap import Soap
from adp_training.symmetry import SCALAR, Mirror
from adp_training.task.chance import Chance

_LEAST_NOISE = 0.05
_LEAST_RATE = 2e-5
_OBSERVE_EVERY = 3
"""Minibatches between the gradients from which the optimisers learn their bases."""


class Rollout:
    """Steps x environments, after any components."""

    def __init__(self, steps: int, count: int, actions: int) -> None:
        self.facts = torch.zeros(actions + 6, steps, count)
        """All that the update needs of a sample, but for the networks' inputs."""
        self.action, self.velocity, derived = self.facts.split([actions, 3, 3])
        self.surprise, self.gain, self.outcome = derived
        """Minus the action's log density, less a constant; the advantage; the return."""
        self.reward = torch.zeros(steps, count)
        self.fell = torch.zeros_like(self.reward)


def advantages(reward: Tensor, value: Tensor, fell: Tensor, discount: float, fade: float) -> Tensor:
    """Generalised advantage estimates. Steps come first, and `value` has one more of them."""
    carried = discount * (1 - fell)
    advantage = reward + carried * value[1:] - value[:-1]
    for step in reversed(range(len(reward) - 1)):
        advantage[step].addcmul_(carried[step], advantage[step + 1], value=fade)
    return advantage


def surrogate_gradients(
    mean: Tensor, log_deviation: Tensor, action: Tensor, surprise: Tensor, gain: Tensor, clip: float
) -> tuple[Tensor, Tensor, float]:
    """The clipped surrogate loss's gradients by `mean` and `log_deviation`, and the divergence."""
    precision = (-log_deviation).exp()[:, None]
    standard = (action - mean).mul_(precision)
    squares = standard.square()
    log_ratio = (surprise - log_deviation.sum()).sub_(squares.sum(0), alpha=0.5).clamp_(max=3)
    ratio = log_ratio.exp()
    unclipped = (ratio - 1).mul_(gain.sign()) < clip
    pull = (ratio * gain).mul_(unclipped).div_(-len(gain))
    divergence = (ratio - log_ratio).mean().item() - 1
    return standard.mul_(precision).mul_(pull), squares @ pull - pull.sum(), divergence


class Ppo(nn.Module):
    actor_rate: Tensor

    def __init__(self, config: TrainConfig, privileged: Mirror, chance: Chance) -> None:
        super().__init__()
        self._config, self._chance = config.ppo, chance
        self.most_noise = config.actor.noise
        self.actor = Actor(config)
        seen = self.actor.observation.mirror
        self.critic = Network(seen + privileged, config.ppo.critic_hidden, SCALAR, 0.5)
        self.register_buffer("actor_rate", torch.tensor(config.ppo.learning_rate))
        self.discount = config.ppo.discount[0]
        self.annealing = 1.0
        """Falls towards 0 at the end of a run."""
        self.actor_soap, self.critic_soap = Soap(self.actor.network), Soap(self.critic)
        self.optimisers = [adam([self.actor.log_noise], self.actor_rate)]
        steps, count = config.ppo.rollout, config.environments
        self.rollout = Rollout(steps, count, self.actor.size)
        self._samples = torch.arange((steps + 1) * count).view(steps + 1, count)
        self._actor_passes = passes_for(self.actor.network, steps * count)
        self._critic_passes = passes_for(self.critic, (steps + 1) * count)
        self.losses = [0.0] * 3
        """Of the last minibatch: the policy's divergence, and the value and velocity errors."""

    def record(self, step: int, inputs: Tensor, privileged: Tensor) -> None:
        """What the critic sees before `step`, or after the last one."""
        self._critic_passes.store(step * inputs.shape[1], torch.cat([inputs, privileged]))

    @torch.no_grad()
    def act(self, step: int, inputs: Tensor, privileged: Tensor) -> Tensor:
        """The exploring action."""
        rollout, actor = self.rollout, self.actor
        self.record(step, inputs, privileged)
        self._actor_passes.store(step * inputs.shape[1], inputs)
        mean = self._actor_passes.forward(self._samples[step])[: actor.size]
        noise, log_deviation = self._chance.normal(actor.size), actor.both_sides(actor.log_noise)
        rollout.action[:, step] = mean.addcmul_(log_deviation.exp()[:, None], noise)
        rollout.surprise[step] = noise.square_().sum(0) / 2 + log_deviation.sum()
        rollout.velocity[:, step] = privileged[:3]
        return mean

    @torch.no_grad()
    def update(self) -> None:
        config, rollout = self._config, self.rollout
        value = self._critic_passes.forward(self._samples.flatten()).view(self._samples.shape)
        # Scaled so that a value is about half the mean reward of a step.
        reward = rollout.reward * ((1 - self.discount) / 2)
        gain = advantages(reward, value, rollout.fell, self.discount, config.gae_lambda)
        rollout.outcome.copy_(gain + value[:-1])
        rollout.gain.copy_((gain - gain.mean()) / (gain.std() + 1e-8))
        by_sample = rollout.facts.flatten(1).T.contiguous()
        for _ in range(config.epochs):
            order = torch.randperm(len(by_sample), generator=self._chance.generator)
            for number, batch in enumerate(order.view(config.minibatches, -1)):
                facts = by_sample.index_select(0, batch).T.contiguous()
                observe = number % _OBSERVE_EVERY == 0
                self._improve_actor(batch, facts, observe)
                self._improve_critic(batch, facts[-1], observe)

    def _improve_actor(self, batch: Tensor, facts: Tensor, observe: bool) -> None:
        config, actor = self._config, self.actor
        action, true_velocity, (surprise, gain, _) = facts.split([actor.size, 3, 3])
        mean, velocity = self._actor_passes.forward(batch, learn=True).split([actor.size, 3])
        by_mean, by_deviation, divergence = surrogate_gradients(
            mean, actor.both_sides(actor.log_noise), action, surprise, gain, config.clip
        )
        error = velocity - true_velocity
        by_velocity = error * (2 * config.velocity_loss / error.numel())
        gradient = self._actor_passes.backward(torch.cat([by_mean, by_velocity]))
        self.losses[0], self.losses[2] = divergence, error.square_().mean().item()

        excess = min(divergence / (config.target_kl * self.annealing) - 0.6, 2)
        self.actor_rate.mul_(math.exp(-0.02 * excess)).clamp_(_LEAST_RATE, config.learning_rate)
        self.actor_soap.step(gradient, self.actor_rate.item(), observe)
        actor.log_noise.grad = actor.both_sides(by_deviation) - config.entropy * self.annealing
        self.optimisers[0].step()
        actor.log_noise.clamp_(math.log(_LEAST_NOISE), math.log(self.most_noise))

    def _improve_critic(self, batch: Tensor, outcome: Tensor, observe: bool) -> None:
        error = self._critic_passes.forward(batch, learn=True) - outcome
        gradient = self._critic_passes.backward(error * (2 / len(outcome)))
        self.losses[1] = error.square_().mean().item()
        self.critic_soap.step(gradient, self._config.learning_rate * self.annealing, observe)

    def refresh_optimisers(self) -> None:
        self.actor_soap.refresh()
        self.critic_soap.refresh()
