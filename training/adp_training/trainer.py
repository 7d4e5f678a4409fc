"""One iteration after another of rollout and update."""

import math
from typing import Any

import torch
from torch import Tensor

from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_training import schedule
from adp_training.config import TrainConfig
from adp_training.engines.mujoco_batch import MujocoEngine
from adp_training.engines.native import NativeEngine
from adp_training.engines.table import Table
from adp_training.learning.ppo import Ppo
from adp_training.priors import prior_class
from adp_training.references.store import ReferenceSet
from adp_training.snapshot import Snapshot
from adp_training.task.chance import Chance
from adp_training.task.pushes import SECTORS
from adp_training.task.walking import WalkingTask

_REDRAW_ITERATIONS = 40


class Trainer:
    def __init__(self, config: TrainConfig, references: ReferenceSet | None) -> None:
        """Without `references` there is no prior."""
        self.config, self.steps = config, 0
        kind = NativeEngine if config.engine == "native" else MujocoEngine
        engine = kind(config.robots.variants[0], Table(config.environments))
        torch.manual_seed(config.seed)
        self._chance = chance = Chance(config.seed, config.environments)
        self.task = WalkingTask(config, engine, chance)
        self.ppo = Ppo(config, self.task.privileged_mirror, chance)
        self.priors = {
            key: prior_class(settings.kind)(settings, references, chance)
            for key, settings in config.priors.items()
            if references
        }
        self._learners: dict[str, Any] = {"ppo": self.ppo, **self.priors}
        self._prior_rewards = chance.zeros(len(self.priors))
        """Of the latest step."""
        self._prior_weights = torch.tensor([p.settings.weight for p in self.priors.values()])
        self._prior_sums = torch.zeros(len(self.priors))
        self._reported_at = 0

    def iterate(self) -> None:
        config = self.config
        self.task.weigh_rewards(schedule.reward_weights(config, self.steps))
        self.ppo.discount = schedule.discount(config, self.steps)
        self.ppo.annealing = schedule.rate_share(config, self.steps)
        self.ppo.most_noise = schedule.most_noise(config, self.steps)
        self._learn()
        self.steps += config.steps_per_iteration
        iteration = self.steps // config.steps_per_iteration
        # Gradients change their character fastest at the start.
        if iteration % (8 if iteration < 300 else 24) == 1:
            self.ppo.refresh_optimisers()
        if iteration % _REDRAW_ITERATIONS == 0:
            self.task.population.redraw()

    def _learn(self) -> None:
        """Collect one rollout and learn from it."""
        task, ppo, rollout = self.task, self.ppo, self.ppo.rollout
        with torch.no_grad():
            for step in range(len(rollout.reward)):
                action = ppo.act(step, task.inputs, task.privileged)
                reward, rollout.fell[step] = task.step(action, self._ask_priors)
                rollout.reward[step] = reward + self._prior_weights @ self._prior_rewards
            ppo.record(len(rollout.reward), task.inputs, task.privileged)
        for prior in self.priors.values():
            prior.update()
        ppo.update()

    def _ask_priors(self, snapshot: Snapshot, fell: Tensor) -> None:
        for row, prior in zip(self._prior_rewards, self.priors.values(), strict=True):
            torch.mul(prior.reward(snapshot, fell), ~fell, out=row)
        self._prior_sums += self._prior_rewards.sum(1)

    def report(self) -> dict[str, float]:
        """Figures for the curves, over the steps since the last report."""
        task, ppo = self.task, self.ppo
        steps, self._reported_at = self.steps - self._reported_at, self.steps
        names = [f"reward/{name}" for name in task.reward_names]
        figures = dict(zip(names, (task.reward_sums / steps).tolist(), strict=True))
        names = ["ppo/divergence", "ppo/value_error", "ppo/velocity_error"]
        figures |= dict(zip(names, ppo.losses, strict=True))
        for (key, prior), total in zip(self.priors.items(), self._prior_sums.tolist(), strict=True):
            own = prior.figures | {"reward": total / steps}
            figures |= {f"{key}/{name}": value for name, value in own.items()}
        impulses, forces = task.pushes.levels.view(2, SECTORS).tolist()
        figures |= {f"push/{180 * i // (SECTORS - 1)}_deg": v for i, v in enumerate(impulses)}
        figures |= {
            "push/level": sum(impulses) / SECTORS,
            "push/force_level": sum(forces) / SECTORS,
            "ppo/noise": ppo.actor.log_noise.exp().mean().item(),
            "ppo/actor_rate": ppo.actor_rate.item(),
            "episode/seconds": steps * CONTROL_PERIOD / max(task.falls.item(), 1),
            "episode/blow_ups": task.blow_ups.item(),
        }
        task.reward_sums.zero_()
        task.falls.zero_()
        self._prior_sums.zero_()
        if not all(map(math.isfinite, figures.values())):
            raise AdpError("training has diverged; the last checkpoint is kept. Lower the rates")
        return figures

    def state(self) -> dict[str, Any]:
        """All that has been learned. Episodes under way are not part of it."""
        return {
            "steps": self.steps,
            "levels": self.task.pushes.levels,
            "blow_ups": self.task.blow_ups,
        } | {
            name: {
                "weights": learner.state_dict(),
                "optimisers": [optimiser.state_dict()["state"] for optimiser in learner.optimisers],
            }
            for name, learner in self._learners.items()
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = self._reported_at = state["steps"]
        self.task.pushes.levels.copy_(state["levels"])
        self.task.blow_ups.copy_(state["blow_ups"])
        self._chance.generator.manual_seed(self.config.seed + self.steps)
        for name, learner in self._learners.items():
            learner.load_state_dict(state[name]["weights"])
            for optimiser, saved in zip(learner.optimisers, state[name]["optimisers"], strict=True):
                # Loading copies the rate, which has to stay the tensor that the learner changes.
                rate = optimiser.param_groups[0]["lr"]
                optimiser.load_state_dict(optimiser.state_dict() | {"state": saved})
                optimiser.param_groups[0]["lr"] = rate
