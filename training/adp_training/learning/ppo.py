"""Proximal policy optimisation with a privileged critic."""

import math

import torch
from torch import Tensor, nn

from adp_training.config import TrainConfig
from adp_training.learning.actor import Actor
from adp_training.learning.network import Network, adam, compute_dtype, evaluate
from adp_training.learning.soap import Soap
from adp_training.symmetry import SCALAR, Mirror
from adp_training.task.chance import Chance

_LEAST_NOISE = 0.05
_LEAST_RATE = 2e-5
_OBSERVE_EVERY = 3
"""Minibatches between the gradients from which the optimisers learn their bases."""


class Rollout:
    """Steps x environments x components."""

    def __init__(self, config: TrainConfig, inputs: int, actions: int) -> None:
        steps, count = config.ppo.rollout, config.environments
        dtype = compute_dtype()
        self.inputs = torch.zeros(steps + 1, count, inputs, dtype=dtype)
        """The actor's inputs, then the privileged ones."""
        self.mean = torch.zeros(steps, count, actions)
        self.noise = torch.zeros_like(self.mean)
        """Standard normal: the action was `mean + deviation * noise`."""
        self.reward = torch.zeros(steps, count)
        self.fell = torch.zeros_like(self.reward)


def advantages(reward: Tensor, value: Tensor, fell: Tensor, discount: float, fade: float) -> Tensor:
    """Generalised advantage estimates. Steps come first, and `value` has one more of them."""
    carried = discount * (1 - fell)
    advantage = reward + carried * value[1:] - value[:-1]
    for step in reversed(range(len(reward) - 1)):
        advantage[step].addcmul_(carried[step], advantage[step + 1], value=fade)
    return advantage


class Ppo(nn.Module):
    actor_rate: Tensor

    def __init__(self, config: TrainConfig, privileged: Mirror, chance: Chance) -> None:
        super().__init__()
        self._config, self._chance = config.ppo, chance
        self.most_noise = config.actor.noise
        self.actor = Actor(config)
        seen = self.actor.observation.mirror
        self._seen = len(seen)
        self.critic = Network(seen + privileged, config.ppo.critic_hidden, SCALAR, 0.5)
        self.register_buffer("actor_rate", torch.tensor(config.ppo.learning_rate))
        self.discount = config.ppo.discount[0]
        self.annealing = 1.0
        """Falls towards 0 at the end of a run."""
        dtype = compute_dtype()
        self.actor_soap = Soap(self.actor.network, dtype)
        self.critic_soap = Soap(self.critic, dtype)
        self.optimisers = [adam([self.actor.log_noise], self.actor_rate)]
        self.rollout = Rollout(config, self._seen + len(privileged), self.actor.size)
        self.losses = torch.zeros(3)
        """Of the last minibatch: the policy's divergence, and the value and velocity errors."""

    @torch.no_grad()
    def begin_rollout(self) -> None:
        self._layers = self.actor.network.layers(self.rollout.inputs.dtype)
        self._log_deviation = self.actor.log_deviation()
        self.rollout.noise.normal_(generator=self._chance.generator)

    def record(self, step: int, inputs: Tensor, privileged: Tensor) -> None:
        dtype = self.rollout.inputs.dtype
        self.rollout.inputs[step] = torch.cat([inputs.to(dtype), privileged.to(dtype)]).T

    def act(self, step: int) -> Tensor:
        """The exploring action (components x environments) for the inputs recorded at `step`."""
        rollout = self.rollout
        mean = evaluate(self._layers, rollout.inputs[step, :, : self._seen])[:, : self.actor.size]
        rollout.mean[step] = mean
        return torch.addcmul(mean, self._log_deviation.exp(), rollout.noise[step]).T.contiguous()

    def update(self) -> None:
        config, rollout = self._config, self.rollout
        with torch.no_grad():
            layers = self.critic.layers(rollout.inputs.dtype)
            value = torch.stack([evaluate(layers, inputs)[:, 0] for inputs in rollout.inputs])
            # Scaled so that a value is about half the mean reward of a step.
            reward = rollout.reward * ((1 - self.discount) / 2)
            gain = advantages(reward, value, rollout.fell, self.discount, config.gae_lambda)
            outcome = gain + value[:-1]
            gain = (gain - gain.mean()) / (gain.std() + 1e-8)
            action = torch.addcmul(rollout.mean, self._log_deviation.exp(), rollout.noise)
            surprise = rollout.noise.square().sum(-1) / 2 + self._log_deviation.sum()
            facts = torch.cat([action, torch.stack([surprise, gain, outcome], dim=-1)], dim=-1)
            facts, inputs = facts.flatten(0, 1), rollout.inputs[:-1].flatten(0, 1)
        for _ in range(config.epochs):
            keys = torch.empty_like(facts[:, 0]).uniform_(generator=self._chance.generator)
            for number, batch in enumerate(keys.argsort().view(config.minibatches, -1)):
                chosen_inputs, chosen = inputs.index_select(0, batch), facts.index_select(0, batch)
                self._grade_actor(chosen_inputs, chosen[:, :-3], chosen[:, -3], chosen[:, -2])
                self._grade_critic(chosen_inputs, chosen[:, -1])
                observe = number % _OBSERVE_EVERY == 0
                self.actor_soap.step(self.actor.network, self.actor_rate.item(), observe)
                self.critic_soap.step(self.critic, config.learning_rate * self.annealing, observe)

    def _grade_actor(self, inputs: Tensor, action: Tensor, surprise: Tensor, gain: Tensor) -> None:
        """`surprise` is minus the action's log density in the rollout, less a constant."""
        config, actor = self._config, self.actor
        mean, velocity = actor.network(inputs[:, : self._seen]).split([actor.size, 3], dim=1)
        log_deviation = actor.log_deviation()
        distance = ((action - mean) * (-log_deviation).exp()).square().sum(1)
        log_ratio = (surprise - distance / 2 - log_deviation.sum()).clamp(max=3)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        velocity_error = (velocity - inputs[:, self._seen : self._seen + 3]).square().mean()
        loss = (
            config.velocity_loss * velocity_error
            - torch.minimum(ratio * gain, clipped * gain).mean()
        )
        loss = loss - config.entropy * self.annealing * log_deviation.sum()
        actor.zero_grad()
        loss.backward()
        with torch.no_grad():
            divergence = (ratio - 1 - log_ratio).mean()
            self.losses[0], self.losses[2] = divergence, velocity_error
            excess = (divergence / (config.target_kl * self.annealing) - 0.6).clamp_(max=2)
            self.actor_rate.mul_((excess * -0.02).exp_()).clamp_(_LEAST_RATE, config.learning_rate)
            self.optimisers[0].step()
            actor.log_noise.clamp_(math.log(_LEAST_NOISE), math.log(self.most_noise))

    def _grade_critic(self, inputs: Tensor, outcome: Tensor) -> None:
        loss = (self.critic(inputs)[:, 0] - outcome).square().mean()
        loss.backward()
        self.losses[1] = loss.detach()

    def refresh_optimisers(self) -> None:
        self.actor_soap.refresh(self.actor.network)
        self.critic_soap.refresh(self.critic)
