"""Widens a run's randomisation until it includes one particular robot and floor."""

import math

import pydantic

from adp_core.errors import AdpError
from adp_sim.conditions import Conditions
from adp_training.config import Robots, TrainConfig
from adp_training.task.randomisation import SENSOR_NOISE

_REFUSAL = "training cannot cover these conditions"


def covering(config: TrainConfig, conditions: Conditions) -> TrainConfig:
    """Ranges only grow, so that the policy does not come to rely on an estimate being exact."""
    robots = config.robots
    if conditions.hands != robots.hands:
        raise AdpError(f"{_REFUSAL}: they have other hands. Add robots.hands={conditions.hands}")
    strengths = dict(robots.joint_strength)
    for joint, factor in conditions.joint_strength.items():
        low, _, high = sorted([strengths.get(joint, 1.0), 1.0, factor])
        if low < 1 < high:
            raise AdpError(f"{_REFUSAL}: joint_strength of {joint} cannot span {low} to {high}")
        strengths[joint] = low if low < 1 else high
    noise = max(getattr(conditions, name) / size for name, size in SENSOR_NOISE.items())
    wanted = dict(conditions, torso_mass=conditions.torso_payload, sensor_noise=noise)
    # Every range that the conditions have a value for. Most have the same name in both.
    ranges = {n: (*old, wanted[n]) for n, old in robots if n in wanted and isinstance(old, tuple)}
    changes = {name: (float(min(v)), float(max(v))) for name, v in ranges.items()} | {
        "variants": sorted({*robots.variants, conditions.variant}),
        "slope": max(robots.slope, math.radians(conditions.slope)),
        "attitude_bias": max(robots.attitude_bias, math.radians(conditions.imu_bias)),
        "encoder_offset": max(robots.encoder_offset, conditions.encoder_offset),
        "joint_strength": strengths,
    }
    try:
        widened = Robots.model_validate(robots.model_dump() | changes)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        cause = " ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
        raise AdpError(f"{_REFUSAL}: {cause}") from None
    return config.model_copy(update={"robots": widened})
