"""The benchmark's nominal trial in the native engine, to set beside MuJoCo's verdict."""

import math

import numpy as np
import torch

from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_core.g1 import DEFAULT_VARIANT, VARIANTS
from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings
from adp_experiments.evaluation.trial import AFTER_PUSH, PUSH_TIMES
from adp_sim.falls import FALL
from adp_sim.push import DIRECTIONS
from adp_training.config import Robots
from adp_training.engines.native import NativeEngine
from adp_training.engines.table import Table
from adp_training.frames import heading_of, into_body
from adp_training.task.observation import column


def native_success(policy: Policy, dv: float, trials: int, seed: int) -> float:
    """The share of `trials` in each of the four directions that survive a push of `dv` (m/s)."""
    angle = torch.tensor(list(DIRECTIONS.values())).repeat(trials) * math.pi / 180
    engine = NativeEngine(DEFAULT_VARIANT, table := Table(len(angle)))
    _make_nominal(table, policy)
    rng = np.random.default_rng(seed)
    pushed_at = torch.tensor(rng.uniform(*PUSH_TIMES, table.count) / CONTROL_PERIOD).round()
    ends_at = pushed_at + AFTER_PUSH / CONTROL_PERIOD
    command = column(BenchSettings().command).expand(3, table.count)
    memory = np.zeros((table.count, policy.memory_size), np.float32)
    fallen = torch.zeros(table.count, dtype=torch.bool)
    for step in range(int(ends_at.max())):
        cosine, sine = heading_of(table.base_quat)
        way = angle + torch.atan2(sine, cosine)
        table.base_vel[:2] += dv * (pushed_at == step) * torch.stack([way.cos(), way.sin()])
        targets, memory = policy_step(policy, table, command, memory)
        engine.step(targets)
        up_z = -into_body(table.gravity / GRAVITY, table.base_quat)[2]
        down = FALL.fallen(table.base_pos[2], up_z, table.body_height < 0)
        fallen |= down & (step < ends_at)
    return 1 - fallen.float().mean().item()


def policy_step(
    policy: Policy, table: Table, command: torch.Tensor, memory: np.ndarray
) -> tuple[torch.Tensor, np.ndarray]:
    """A policy file's targets for every robot in `table`, from exact sensors, and its memory."""
    sensed = table.base_quat, table.base_spin, table.joint_pos, table.joint_vel, command
    batches = [np.ascontiguousarray(field.numpy().T) for field in sensed]
    targets, memory = policy.step_batch(*batches, memory)
    return torch.from_numpy(np.ascontiguousarray(targets.T)), memory


def _make_nominal(table: Table, policy: Policy) -> None:
    table.stiffness.copy_(column(policy.stiffness))
    table.damping.copy_(column(policy.damping))
    for torque in table.driving_torque, table.braking_torque:
        torque.copy_(column(VARIANTS[DEFAULT_VARIANT].motors.torque_limit))
    table.corner_speed.fill_(1e3)
    table.no_load_speed.fill_(2e3)
    table.dry_friction.zero_()
    table.viscous_friction.zero_()
    table.softness.fill_(float(np.mean(Robots().floor_softness)))
