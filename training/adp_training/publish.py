"""Turns a checkpoint into a policy file."""

from pathlib import Path

from adp_core.policy import Policy
from adp_export.from_torch import export_module
from adp_training.checkpoint import Checkpoint
from adp_training.learning.actor import Actor
from adp_training.learning.network import Frozen


def actor_of(checkpoint: Checkpoint) -> Actor:
    actor, weights = Actor(checkpoint.config), checkpoint.state["ppo"]["weights"]
    actor.load_state_dict({name: weights[f"actor.{name}"] for name in actor.state_dict()})
    actor.network = Frozen(actor.network)  # type: ignore[assignment]
    return actor


def export_checkpoint(checkpoint: Checkpoint, path: Path) -> Policy:
    config, actor = checkpoint.config, actor_of(checkpoint)
    settings = config.model_dump(mode="json")
    if config.prior.references:
        settings["prior"]["references"] = config.prior.references.name
    return export_module(
        actor,
        path,
        memory_size=actor.observation.memory_size,
        variants=config.robots.variants,
        command_ranges=config.commands.ranges,
        provenance={
            "commit": checkpoint.commit,
            "seed": config.seed,
            "steps": checkpoint.state["steps"],
            "config": settings,
        },
    )
