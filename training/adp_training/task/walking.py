"""Many robots that walk and are pushed. An episode ends only with a fall."""

from collections.abc import Callable

import torch
from torch import Tensor

from adp_training import symmetry
from adp_training.config import TrainConfig
from adp_training.engines.base import Engine
from adp_training.frames import into_heading
from adp_training.schedule import reward_weights
from adp_training.snapshot import Snapshot
from adp_training.symmetry import COMMAND, SCALAR, SPIN, VECTOR, Mirror
from adp_training.task import rewards
from adp_training.task.chance import Chance
from adp_training.task.commands import CommandSchedule
from adp_training.task.motion import Motion
from adp_training.task.observation import Observation, column
from adp_training.task.pushes import PushCurriculum
from adp_training.task.robots import Population

_PRIVILEGED: dict[str, tuple[Mirror, float]] = {
    "com_vel": (VECTOR, 0.7),
    "momentum": (SPIN, 0.3),
    "torso_up": (VECTOR, 2.0),
    "push_force": (VECTOR, 0.003),
    "foot_force": (VECTOR.pair(), 0.003),
    "foot_vel": (VECTOR.pair(), 0.4),
    "foot_from_com": (VECTOR.pair(), 2.0),
    "down": (VECTOR, 2.0),
    "mean_error": (COMMAND, 2.0),
    "sole_height": (SCALAR.pair(), 8.0),
    "air_time": (SCALAR.pair(), 3.0),
    "peak_lift": (SCALAR.pair(), 8.0),
    "mean_power": (SCALAR, 0.001),
    "friction": (SCALAR, 1.5),
    "delay": (SCALAR, 0.25),
    "push_nearness": (SCALAR, 1.0),
    "force_left": (SCALAR, 5.0),
}
"""What the critic sees and the actor cannot, with scales. The leading vectors are turned into the
heading frame."""


class WalkingTask:
    """Components come first and environments last."""

    def __init__(self, config: TrainConfig, engine: Engine, chance: Chance) -> None:
        self.engine = engine
        self.observation = Observation(config.robots.variants[0], config.actor.traces)
        self.population = Population(config.robots, engine, chance)
        self.commands = CommandSchedule(config.commands, chance)
        self.pushes = PushCurriculum(config.pushes, engine.table, chance)
        actions = len(self.observation.active)
        self.motion = Motion(engine.table, self.population.weight, actions, chance)

        weights = reward_weights(config, 0)
        staged = {name for stage in config.stages for name in stage.rewards}
        self.reward_names = [name for name in weights if weights[name] or name in staged]
        self._terms = [getattr(rewards, name) for name in self.reward_names]
        self.weigh_rewards(weights)

        self.privileged_mirror = symmetry.joined([mirror for mirror, _ in _PRIVILEGED.values()])
        scales = [scale for mirror, scale in _PRIVILEGED.values() for _ in mirror.index]
        self._scales = column(scales)
        self.inputs = chance.zeros(len(self.observation.mirror))
        """The actor's."""
        self.privileged = chance.zeros(len(self.privileged_mirror))
        """The critic's further inputs. The first three are the velocity of the centre of mass."""
        self.reward_sums = torch.zeros_like(self._weights)
        self.falls = torch.zeros(())
        self.blow_ups = torch.zeros(())

        everyone = chance.zeros() == 0
        self._restart(everyone)
        self.commands.advance(everyone)
        self._look(chance.zeros(self.observation.memory_size))

    def weigh_rewards(self, weights: dict[str, float]) -> None:
        self._weights = torch.tensor([weights[name] for name in self.reward_names])

    def step(
        self, action: Tensor, watch: Callable[[Snapshot, Tensor], None] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns the task's reward, and who fell and starts anew. `watch` sees them before."""
        table, motion = self.engine.table, self.motion
        targets, memory = self.observation.act(self.inputs, action)
        last_momentum = table.momentum.clone()
        self.engine.step(targets - self.population.encoder_offset)
        motion.observe(self.commands.command, action, last_momentum)

        # A robot that blew up has been zeroed, so it counts as fallen. It earns nothing.
        terms = torch.stack([term(motion) for term in self._terms]).mul_(1 - table.blown)
        fell = motion.fell
        self.reward_sums.addcmul_(terms.sum(1), self._weights)
        self.falls += fell.sum()
        self.blow_ups += table.blown.sum()
        if watch:
            watch(motion.snapshot, fell)

        self._restart(fell)
        self.commands.advance(fell)
        # After looking: the critic must not see a push before the actor can feel it.
        self._look(memory.index_fill_(1, fell.nonzero()[:, 0], 0))
        self.pushes.advance(motion.heading, fell)
        return self._weights @ terms, fell

    def _restart(self, who: Tensor) -> None:
        table = self.engine.table
        few = who.nonzero()[:, 0]
        table.results[:, few] = self.population.starts[:, few]
        table.targets[..., few] = table.joint_pos[:, few]
        self.motion.forget(few)
        self.motion.orient()

    def _look(self, memory: Tensor) -> None:
        table, motion = self.engine.table, self.motion
        gyro, down, angles, speeds = self.population.measure(table.base_spin, motion.down)
        command = self.commands.command
        self.inputs = self.observation.sense(gyro, down, angles, speeds, command, memory)
        vectors = [table.com_vel, table.momentum, table.torso_up, table.push_force]
        vectors += [*table.foot_force, *table.foot_vel, *(table.foot_pos - table.com_pos)]
        nearness = (1 - self.pushes.time_left / 2).clamp_(min=0)
        scalars = [table.friction, table.delay, nearness, self.pushes.force_left]
        parts = [
            into_heading(torch.stack(vectors), motion.heading).flatten(0, 1),
            motion.down,
            motion.mean_error,
            table.sole_height,
            motion.air_time,
            motion.peak_lift,
            motion.mean_power,
            torch.stack(scalars),
        ]
        torch.mul(torch.cat(parts), self._scales, out=self.privileged).clamp_(-10, 10)
