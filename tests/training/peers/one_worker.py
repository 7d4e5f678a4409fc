"""What a worker does in `test_parallel.py`. Spawned processes must be able to import it."""

import torch

from adp_training import parallel
from adp_training.trainer import Trainer


def train_and_save(config, references, folder):
    trainer = Trainer(config, references)
    trainer.task.blow_ups += 5  # As after resuming.
    collect = trainer.ppo.collect

    def collect_with_a_blow_up():
        collect()
        trainer.task.blow_ups += parallel.rank()
        trainer.task.pushes.levels[0] += 0.1 * parallel.rank()

    trainer.ppo.collect = collect_with_a_blow_up
    for _ in range(3):
        trainer.iterate()
    values = torch.tensor([1.0, 10.0]) * (1 + parallel.rank())
    parallel.average(values)
    own = {"state": trainer.state(), "figures": trainer.report(), "mean": values}
    own["friction"] = trainer.task.engine.table.friction
    torch.save(own, folder / f"{parallel.rank()}.pt")
    return parallel.size()
