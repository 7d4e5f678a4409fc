"""Tries a new reward term for a few iterations, and shows its size beside two others.

    python examples/add_reward.py

To keep the term, move the function to adp_training/task/rewards.py and its weight to `Rewards`.
`adp train` and `adp export` then know it.
"""

from torch import Tensor

from adp_training.config import Rewards, TrainConfig
from adp_training.task import rewards
from adp_training.task.motion import Motion
from adp_training.trainer import Trainer


def arm_speed(m: Motion) -> Tensor:
    """One number for each environment. It counts only in calm walking, so a recovery is free."""
    return m.calm * m.table.joint_vel[m.build.joints_of("shoulder", "elbow")].square().sum(0)


class MoreRewards(Rewards):
    arm_speed: float = -0.001


rewards.arm_speed = arm_speed
trainer = Trainer(TrainConfig(environments=64, rewards=MoreRewards()), references=None)
for _ in range(3):
    trainer.iterate()
figures = trainer.report()
for name in ("arm_speed", "action_rate", "velocity"):
    print(f"{name}: {figures[f'reward/{name}']:+.5f} in a mean step")
