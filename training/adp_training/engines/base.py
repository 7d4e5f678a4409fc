"""What the task may assume of a physics engine."""

from abc import ABC, abstractmethod

import mujoco
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.g1 import POLICY_DAMPING, POLICY_STIFFNESS, variant_of
from adp_sim.model import build_spec, standing_height
from adp_training.engines.table import Table

PHYSICS_STEPS = 4
"""For each control step."""
TIMESTEP = CONTROL_PERIOD / PHYSICS_STEPS
_MOTOR_FIELDS = (
    "armature",
    "driving_torque",
    "braking_torque",
    "corner_speed",
    "no_load_speed",
    "dry_friction",
    "viscous_friction",
)


def training_spec(variant: int) -> mujoco.MjSpec:
    return build_spec(g1.build_of(variant), timestep=TIMESTEP)


def variant_parameters(variant: int) -> dict[str, Array]:
    """The table's parameters that tell one variant of the robot from another."""
    model, motors = training_spec(variant).compile(), variant_of(variant).motors
    return {"mass": model.body_mass[1:], "centre": model.body_ipos[1:]} | {
        name: getattr(motors, name) for name in _MOTOR_FIELDS
    }


class Engine(ABC):
    """Many G1s. Write state, inputs and parameters to `table`, `step`, and read the results."""

    def __init__(self, model: mujoco.MjModel, variant: int, table: Table) -> None:
        """Stand every robot on the floor, with nominal parameters."""
        self.table = table
        self.physics_seconds = 0.0
        """Time spent in the physics itself so far."""
        initial: dict[str, ArrayLike] = {
            **variant_parameters(variant),
            "stiffness": POLICY_STIFFNESS,
            "damping": POLICY_DAMPING,
            "gravity": model.opt.gravity,
            "friction": 1.0,
            "base_pos": [0, 0, standing_height(model, g1.DEFAULT_POSE)],
            "base_quat": [1, 0, 0, 0],
            "joint_pos": g1.DEFAULT_POSE,
            "targets": g1.DEFAULT_POSE,
        }
        for name, value in initial.items():
            getattr(table, name).copy_(torch.tensor(np.asarray(value))[..., None])
        table.data[:, table.count :] = table.data[:, :1]

    def step(self, targets: Tensor) -> None:
        """Send joint `targets` (rad, joints x environments) and simulate one control period."""
        history = self.table.targets
        for age in range(len(history) - 1, 0, -1):
            history[age] = history[age - 1]
        history[0] = targets
        self.simulate(PHYSICS_STEPS)

    @abstractmethod
    def simulate(self, steps: int) -> None:
        """Advance by `steps` physics steps and fill in the outputs."""

    def parameters_changed(self) -> None:  # noqa: B027
        """Call after writing to the table's parameters."""
