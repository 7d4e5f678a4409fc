"""Gives each environment its own robot, floor, sensors and starting state."""

import math

import numpy as np
import torch
from torch import Tensor

from adp_core import g1
from adp_core.constants import GRAVITY
from adp_core.g1 import POLICY_DAMPING, POLICY_STIFFNESS, variant_of
from adp_sim.conditions import REALISTIC
from adp_training.config import Robots
from adp_training.engines.base import TIMESTEP, Engine, training_spec, variant_parameters
from adp_training.task.chance import Chance
from adp_training.task.observation import column

SENSOR_NOISE: dict[str, float] = {
    name: getattr(REALISTIC, name)
    for name in ("gyro_noise", "attitude_noise", "joint_pos_noise", "joint_vel_noise")
}
_SENSOR_ROWS = (3, 3, g1.NUM_JOINTS, g1.NUM_JOINTS)


class Population:
    def __init__(self, config: Robots, engine: Engine, chance: Chance) -> None:
        self._config, self._engine, self._chance = config, engine, chance
        self._variants = [variant_parameters(number) for number in config.variants]
        model = training_spec(config.variants[0]).compile()
        self._torso = model.body(g1.TORSO_LINK).id - 1
        self._hands = [model.body(link).id - 1 for link in g1.HAND_LINKS]
        self._standing = engine.table.results.clone()
        self._bias, self._noise = chance.zeros(sum(_SENSOR_ROWS)), chance.zeros(sum(_SENSOR_ROWS))
        self.encoder_offset = self._bias.split(_SENSOR_ROWS)[2]
        """What each encoder reads too high, rad."""
        self.weight = chance.zeros()
        """N."""
        self.starts = self._standing.clone()
        """The table's results for a robot that begins an episode."""
        self.redraw()

    def measure(self, gyro: Tensor, down: Tensor) -> tuple[Tensor, ...]:
        """The gyro, gravity's direction, joint angles and joint speeds as the sensors read them."""
        table = self._engine.table
        read = torch.cat([gyro, down, table.joint_pos, table.joint_vel]).add_(self._bias)
        # Fresh draws in every step would take as long as all the rest of the sensing.
        first = int(self._chance.below(len(self._draws) - read.numel(), 1))
        draws = self._draws[first : first + read.numel()].view_as(read)
        return read.addcmul_(self._noise, draws).split(_SENSOR_ROWS)

    def redraw(self) -> None:
        """Draw everything anew, without disturbing the robots' motion."""
        self._draw_robots()
        self._draw_floors()
        self._draw_sensors()
        self._engine.parameters_changed()
        self._draw_starts()

    def _draw_robots(self) -> None:
        config, chance, table = self._config, self._chance, self._engine.table
        choice = chance.below(len(self._variants), chance.count)
        for name in self._variants[0]:
            options = torch.tensor(np.stack([variant[name] for variant in self._variants], axis=-1))
            getattr(table, name).copy_(options[..., choice])
        table.mass.mul_(chance.uniform(config.mass_scale, len(table.mass)))
        table.mass[self._torso] += chance.uniform(config.torso_mass)
        table.mass[self._hands] += chance.uniform(config.hand_mass)
        table.centre[self._torso] += chance.within(config.torso_shift, 3)
        self.weight.copy_(table.mass.sum(0) * GRAVITY)
        for field, gains in (table.stiffness, POLICY_STIFFNESS), (table.damping, POLICY_DAMPING):
            field.copy_(chance.uniform(config.gain_scale, len(field)) * column(gains).to(field))
        strength, friction = (
            chance.uniform(config.motor_strength),
            chance.uniform(config.gear_friction),
        )
        strength = strength.repeat(g1.NUM_JOINTS, 1)
        for name, factor in config.joint_strength.items():
            strength[g1.JOINT_NAMES.index(name)] *= 1 + (factor - 1) * chance.uniform((0, 1))
        for field in table.stiffness, table.damping, table.driving_torque, table.braking_torque:
            field.mul_(strength)
        table.dry_friction.mul_(friction)
        table.viscous_friction.mul_(friction)
        shortest, longest = (round(delay / TIMESTEP) for delay in config.delay)
        table.delay.copy_(shortest + chance.below(longest - shortest + 1, chance.count))

    def _draw_floors(self) -> None:
        config, chance, table = self._config, self._chance, self._engine.table
        table.friction.copy_(chance.uniform(config.floor_friction))
        table.softness.copy_(chance.uniform(config.floor_softness))
        slope, way = chance.within(config.slope).clamp(min=0), chance.within(math.pi)
        down = [slope.sin() * way.cos(), slope.sin() * way.sin(), -slope.cos()]
        table.gravity.copy_(torch.stack(down) * GRAVITY)

    def _draw_sensors(self) -> None:
        config, chance = self._config, self._chance
        biases = config.gyro_bias, config.attitude_bias, config.encoder_offset, 0.0
        level = chance.uniform(config.sensor_noise)
        self._draws = chance.normal(2 * sum(_SENSOR_ROWS)).flatten()
        parts = (
            self._bias.split(_SENSOR_ROWS),
            self._noise.split(_SENSOR_ROWS),
            biases,
            SENSOR_NOISE.values(),
        )
        for bias, noise, bias_size, noise_size in zip(*parts, strict=True):
            bias.copy_(chance.within(bias_size, len(bias)))
            noise.copy_(level * noise_size)
        self._bias[5] = 0  # A small tilt leaves the vertical part of gravity's direction alone.

    def _draw_starts(self) -> None:
        """From standing squarely to being dropped a little askew, as off a gantry."""
        chance, table = self._chance, self._engine.table
        running = table.data.clone()
        table.results.copy_(self._standing)
        askew = chance.uniform((0, 1))
        table.joint_pos.add_(askew * chance.within(0.12, g1.NUM_JOINTS))
        table.joint_pos[variant_of(self._config.variants[0]).locked_joints] = 0
        table.base_pos[2] += askew * 0.04
        table.base_quat[1:3] = askew * chance.within(0.05, 2)
        table.base_quat.div_(table.base_quat.norm(dim=0))
        table.base_vel[:2] = askew * chance.within(0.3, 2)
        table.targets.copy_(table.joint_pos)
        table.push_force.zero_()
        self._engine.simulate(1)
        self.starts.copy_(table.results)
        table.data.copy_(running)
