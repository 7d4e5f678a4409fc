"""What the task may assume of a physics engine."""

from abc import ABC, abstractmethod

import mujoco
import numpy as np
import torch
from torch import Tensor

from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD, Array
from adp_sim.model import build_spec, standing_height
from adp_training.engines.table import StateTable

PHYSICS_STEPS = 4
"""For each control step."""
TIMESTEP = CONTROL_PERIOD / PHYSICS_STEPS


def training_spec(build: Build) -> mujoco.MjSpec:
    return build_spec(build, timestep=TIMESTEP)


class Engine(ABC):
    """Many robots. Write state, inputs and parameters to `table`, `step`, and read the results."""

    def __init__(self, build: Build, model: mujoco.MjModel, count: int, dtype: torch.dtype) -> None:
        """Stand `count` robots on the floor, with nominal parameters."""
        self.build, self.model = build, model
        self.table = table = StateTable(len(build.joints), count, dtype)
        self.physics_seconds = 0.0
        """Time spent in the physics itself so far."""
        initial = {"gravity": model.opt.gravity, "friction": 1.0, "base_quat": [1, 0, 0, 0]}
        initial |= {"base_pos": [0, 0, standing_height(model, build.pose)]}
        initial |= {"joint_pos": build.pose, "targets": build.pose, **self.parameters_of(build)}
        for name, value in initial.items():
            getattr(table, name).copy_(torch.tensor(np.asarray(value))[..., None])
        table.data[:, count:] = table.data[:, :1]

    def parameters_of(self, build: Build) -> dict[str, Array]:
        """The table's parameters for any build that has the same joints as the engine's."""
        model = training_spec(build).compile()
        links = [model.body(body).name for body in range(1, model.nbody)]
        rescaled = [build.link_masses.get(n) != self.build.link_masses.get(n) for n in links]
        return {name: v for name, v in vars(build.motors).items() if name != "torque_limit"} | {
            "viscous_friction": build.motors.viscous_friction,
            "stiffness": build.stiffness,
            "damping": build.damping,
            "mass": model.body_mass[1:],
            "centre": model.body_ipos[1:],
            "inertia_scale": np.where(rescaled, model.body_mass[1:] / self.model.body_mass[1:], 1),
        }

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
