"""A training run in a folder: checkpoints, curves, and resuming."""

import subprocess
import time
from pathlib import Path
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from adp_core.errors import AdpError
from adp_core.files import alone_in
from adp_experiments.workers import worker_count
from adp_training.checkpoint import FILE_NAME, Checkpoint
from adp_training.config import TrainConfig
from adp_training.references.store import ReferenceSet
from adp_training.trainer import Trainer

CHECKPOINT_SECONDS = 20
_REPORT_ITERATIONS = 20
_MAY_CHANGE: Any = {"steps": True, "threads": True, "prior": {"references"}}
"""A run that resumes reads its own copy of the references."""


def use_threads(threads: int) -> None:
    """0 takes every core that this process may use."""
    torch.set_num_threads(threads or worker_count(None))


def train(config: TrainConfig, folder: Path, progress: bool = True) -> dict[str, float]:
    """Train until `config.steps`, from any checkpoint in `folder`. Returns the last figures."""
    with alone_in(folder, "train"):
        saved = Checkpoint.load(folder) if (folder / FILE_NAME).exists() else None
        if saved:
            _refuse_another_run(saved.config, config, folder)
        use_threads(config.threads)
        trainer = Trainer(config, _references(config, folder, resuming=saved is not None))
        if saved:
            trainer.restore(saved.state)
        return _loop(trainer, folder, progress)


def _loop(trainer: Trainer, folder: Path, progress: bool) -> dict[str, float]:
    config, commit = trainer.config, _commit()
    figures: dict[str, float] = {}
    began = saved_at = time.monotonic()
    first, report_steps = trainer.steps, _REPORT_ITERATIONS * config.steps_per_iteration
    hidden = None if progress else True
    bar = tqdm(total=config.steps, initial=first, unit="step", unit_scale=True, disable=hidden)
    with bar, SummaryWriter(str(folder), purge_step=first + 1) as curves:
        while trainer.steps < config.steps:
            trainer.iterate()
            bar.update(min(trainer.steps, config.steps) - bar.n)
            if (trainer.steps - first) % report_steps and trainer.steps < config.steps:
                continue
            figures, now = trainer.report(), time.monotonic()
            figures["steps_per_second"] = (trainer.steps - first) / (now - began)
            for name, value in figures.items():
                curves.add_scalar(name, value, trainer.steps)
            bar.set_postfix_str(f"pushes of {figures['push/level']:.1f} m/s")
            if now - saved_at > CHECKPOINT_SECONDS or trainer.steps >= config.steps:
                Checkpoint(config, trainer.state(), commit).save(folder / FILE_NAME)
                curves.flush()
                saved_at = now
    return figures


def _references(config: TrainConfig, folder: Path, resuming: bool) -> ReferenceSet | None:
    """The run keeps a copy, so that it resumes on the same ones."""
    if not config.priors:
        return None
    copy, build = folder / "references.npz", config.robots.build
    # Loading refuses any other file of that name, which would be overwritten.
    if copy.exists() and (kept := ReferenceSet.load(copy, build)) and resuming:
        return kept
    if config.prior.references:
        references = ReferenceSet.load(config.prior.references, build)
        references.check_covers(config.commands.ranges, config.prior.references)
    else:
        from adp_training.references.generate import generate_references  # Needs CasADi.

        references = generate_references(config.commands, build)
    references.save(copy)
    return references


def _refuse_another_run(saved: TrainConfig, wanted: TrainConfig, folder: Path) -> None:
    before, after = (_flat(config.model_dump(exclude=_MAY_CHANGE)) for config in (saved, wanted))
    if changed := [key for key in before | after if before.get(key) != after.get(key)]:
        changes = "; ".join(f"{key} is {before.get(key)}, not {after.get(key)}" for key in changed)
        raise AdpError(
            f"{folder} holds a run with other settings ({changes}). "
            "Give the same ones to resume it, or another --run folder to start anew"
        )


def _flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        name = prefix + key
        flat |= _flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _commit() -> str:
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return "unknown"
    command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
