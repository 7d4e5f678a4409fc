"""Widens a run's randomisation until it includes one particular robot and floor."""

import math

import pydantic

from adp_core.errors import AdpError
from adp_core.g1 import variant_of
from adp_sim.conditions import Conditions
from adp_training.config import Robots, TrainConfig
from adp_training.task.robots import SENSOR_NOISE


def covering(config: TrainConfig, conditions: Conditions) -> TrainConfig:
    """Ranges only grow, so that the policy does not come to rely on an estimate being exact."""
    robots = config.robots
    noise = max(getattr(conditions, name) / size for name, size in SENSOR_NOISE.items())
    wanted = {
        "hand_mass": conditions.hand_mass,
        "torso_mass": conditions.torso_payload,
        "mass_scale": conditions.mass_scale,
        "motor_strength": conditions.motor_strength,
        "gear_friction": float(conditions.gear_friction),
        "floor_friction": conditions.floor_friction,
        "delay": conditions.delay,
        "sensor_noise": noise,
    }
    changes: dict[str, object] = {
        name: (min(*getattr(robots, name), value), max(*getattr(robots, name), value))
        for name, value in wanted.items()
    }
    locked = variant_of(conditions.variant).locked_waist
    alike = {number for number in robots.variants if variant_of(number).locked_waist == locked}
    changes |= {
        "variants": sorted(alike | {conditions.variant}),
        "slope": max(robots.slope, math.radians(conditions.slope)),
        "attitude_bias": max(robots.attitude_bias, math.radians(conditions.imu_bias)),
        "encoder_offset": max(robots.encoder_offset, conditions.encoder_offset),
        "joint_strength": robots.joint_strength | conditions.joint_strength,
    }
    try:
        widened = Robots.model_validate(robots.model_dump() | changes)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        cause = " ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
        raise AdpError(f"training cannot cover these conditions: {cause}") from None
    return config.model_copy(update={"robots": widened})
