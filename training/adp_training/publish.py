"""Turns a checkpoint into a policy file."""

from pathlib import Path

import torch
from torch import Tensor, nn

from adp_core.policy import Policy
from adp_core.slots import NUM_SLOTS
from adp_export.from_torch import export_module
from adp_training.checkpoint import Checkpoint
from adp_training.config import TrainConfig
from adp_training.frames import up_of
from adp_training.learning.actor import Actor
from adp_training.learning.network import evaluate
from adp_training.task.interface import ActorInterface
from adp_training.task.walking import WalkingTask


class PolicyModule(nn.Module):
    """An actor without exploration, with the tensors of a policy file."""

    def __init__(self, config: TrainConfig) -> None:
        """Its weights are random until `use` is called."""
        super().__init__()
        self.interface = interface = ActorInterface(config)
        mirrors = interface.input_mirror, interface.action_mirror, WalkingTask.estimate_mirror
        actor = Actor(config.actor, *mirrors)
        self.network, self._actions = actor.network, actor.size
        self.use(self.network.weights)
        self._slots = torch.tensor(interface.build.slots)
        self._to_slots = torch.eye(NUM_SLOTS)[self._slots]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "PolicyModule":
        module = cls(checkpoint.config)
        module.use(checkpoint.state["ppo"]["weights"]["actor.network.weights"])
        return module

    def use(self, weights: Tensor) -> None:
        self.network.load_state_dict({"weights": weights})
        self.layers = [layer.detach() for layer in self.network.layers()]

    def forward(
        self, quat: Tensor, gyro: Tensor, pos: Tensor, vel: Tensor, command: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From raw sensors to targets and the next memory. Batches come first, joints by slot."""
        gravity = -up_of(quat.T / quat.square().sum(1).sqrt())
        joints = (values.T.index_select(0, self._slots) for values in (pos, vel))
        inputs = torch.cat([self.interface.observe(gyro.T, gravity, *joints, command.T), memory.T])
        action = evaluate(self.layers, inputs.T).T[: self._actions]
        targets, memory = self.interface.act(inputs, action)
        return targets.T @ self._to_slots, memory.T


def export_checkpoint(checkpoint: Checkpoint, path: Path) -> Policy:
    config, module = checkpoint.config, PolicyModule.of(checkpoint)
    build = config.robots.build
    settings = config.model_dump(mode="json")
    if config.prior.references:
        settings["prior"]["references"] = config.prior.references.name
    if config.init:
        settings["init"]["policy"] = Path(config.init.policy).name
    origin = {"commit": checkpoint.commit, "seed": config.seed, "steps": checkpoint.state["steps"]}
    levels = [round(level, 2) for level in checkpoint.state["levels"].tolist()]
    return export_module(
        module,
        path,
        memory_size=module.interface.memory_size,
        variants=config.robots.variants,
        command_ranges=config.commands.ranges,
        provenance=origin | {"config": settings, "push_levels": levels},
        stiffness=build.to_slots(build.stiffness),
        damping=build.to_slots(build.damping),
        default_pose=build.to_slots(build.pose),
    )
