"""Widens a run's randomisation until it includes one particular robot and floor."""

import math

import pydantic

from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_sim.conditions import Conditions
from adp_training.config import Robots, TrainConfig
from adp_training.task.randomisation import SENSOR_NOISE

_REFUSAL = "training cannot cover these conditions"
_BY_JOINT = "joint_strength", "joint_damping", "joint_friction"
_ROUNDING = 1e-9


def covering(config: TrainConfig, conditions: Conditions) -> TrainConfig:
    """Ranges only grow, so that the policy does not come to rely on an estimate being exact."""
    robots = config.robots
    if conditions.hands != robots.hands:
        raise AdpError(f"{_REFUSAL}: they have other hands. Add robots.hands={conditions.hands}")
    if conditions.floor != "flat":
        raise AdpError(f"{_REFUSAL}: its floors are flat")
    noise = max(getattr(conditions, name) / size for name, size in SENSOR_NOISE.items())
    wanted = dict(conditions, torso_mass=conditions.torso_payload, sensor_noise=noise)
    # What the one kind of delay cannot take goes to the other: the loop is as late either way.
    total = conditions.delay + conditions.sensor_delay
    if total > 3 * CONTROL_PERIOD + _ROUNDING:
        raise AdpError(f"{_REFUSAL}: their delays add up to over {3 * CONTROL_PERIOD:g} s")
    wanted["delay"] = min(max(conditions.delay, total - CONTROL_PERIOD), 2 * CONTROL_PERIOD)
    wanted["sensor_delay"] = round(total - wanted["delay"], 6)
    # Every range that the conditions have a value for. Most have the same name in both.
    ranges = {n: (*old, wanted[n]) for n, old in robots if n in wanted and isinstance(old, tuple)}
    changes = {name: (float(min(v)), float(max(v))) for name, v in ranges.items()} | {
        "variants": sorted({*robots.variants, conditions.variant}),
        "slope": max(robots.slope, math.radians(conditions.slope)),
        "attitude_bias": max(robots.attitude_bias, math.radians(conditions.imu_bias)),
        "encoder_offset": max(robots.encoder_offset, conditions.encoder_offset),
        **{
            name: _factors(name, getattr(robots, name), getattr(conditions, name))
            for name in _BY_JOINT
        },
    }
    try:
        widened = Robots.model_validate(robots.model_dump() | changes)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        cause = " ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
        raise AdpError(f"{_REFUSAL}: {cause}") from None
    return config.model_copy(update={"robots": widened})


def _factors(name: str, ends: dict[str, float], wanted: dict[str, float]) -> dict[str, float]:
    """`ends` of ranges that begin at 1, by joint, widened to the `wanted` factors."""
    ends = dict(ends)
    for joint, factor in wanted.items():
        low, _, high = sorted([ends.get(joint, 1.0), 1.0, factor])
        if low < 1 < high:
            raise AdpError(f"{_REFUSAL}: {name} of {joint} cannot span {low} to {high}")
        ends[joint] = low if low < 1 else high
    return ends
