"""The benchmark's nominal trial in the native engine, to set beside MuJoCo's verdict."""

from collections.abc import Iterator

import numpy as np
import torch

from adp_core.constants import CONTROL_PERIOD
from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings
from adp_experiments.evaluation.trial import PUSH_TIMES
from adp_sim.conditions import NOMINAL
from adp_sim.falls import FALL
from adp_sim.push import DIRECTIONS
from adp_sim.push_kinds import KINDS
from adp_training.config import Robots
from adp_training.engines.base import Engine
from adp_training.engines.native import NativeEngine
from adp_training.frames import column, heading_of, up_of


def native_success(policy: Policy, dv: float, trials: int, seed: int) -> float:
    """The share of `trials` in each of the four directions that survive a push of `dv` (m/s)."""
    angle = torch.tensor(list(DIRECTIONS.values())).repeat(trials).deg2rad()
    engine = NativeEngine(NOMINAL.build, len(angle))
    _make_nominal(engine, policy)
    table, rng = engine.table, np.random.default_rng(seed)
    pushed_at = torch.tensor(rng.uniform(*PUSH_TIMES, table.count) / CONTROL_PERIOD).round()
    ends_at = pushed_at + KINDS["velocity"].watch / CONTROL_PERIOD
    command = column(BenchSettings().command).expand(3, table.count)
    targets = policy_targets(policy, engine, command)
    fallen = torch.zeros(table.count, dtype=torch.bool)
    for step in range(int(ends_at.max())):
        cosine, sine, _ = heading_of(table.base_quat)[0]
        way = angle + torch.atan2(sine, cosine)
        table.base_vel[:2] += dv * (pushed_at == step) * torch.stack([way.cos(), way.sin()])
        engine.step(next(targets))
        up_z = up_of(table.base_quat)[2]
        fallen |= FALL.fallen(table.base_pos[2], up_z, table.body_height < 0) & (step < ends_at)
    return 1 - fallen.float().mean().item()


def policy_targets(policy: Policy, engine: Engine, command: torch.Tensor) -> Iterator[torch.Tensor]:
    """Step after step, a policy file's targets for every robot of `engine`, from exact sensors."""
    table, build = engine.table, engine.build
    memory = np.zeros((table.count, policy.memory_size), np.float32)
    while True:
        joints = (build.to_slots(field.numpy().T) for field in (table.joint_pos, table.joint_vel))
        sensed = table.base_quat.T, table.base_ang_vel.T, *joints, command.T
        target, memory = policy.step_batch(*(np.asarray(v, "float32", "C") for v in sensed), memory)
        yield torch.from_numpy(target.T[build.slots])


def _make_nominal(engine: Engine, policy: Policy) -> None:
    table, build = engine.table, engine.build
    table.stiffness.copy_(column(policy.stiffness[build.slots]))
    table.damping.copy_(column(policy.damping[build.slots]))
    table.driving_torque[:] = table.braking_torque[:] = column(build.motors.torque_limit)
    table.corner_speed[:], table.no_load_speed[:] = 1e3, 2e3  # Beyond reach: the torque is flat.
    table.dry_friction[:] = table.viscous_friction[:] = 0
    table.softness.fill_(float(np.mean(Robots().floor_softness)))
