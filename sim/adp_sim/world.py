"""The MuJoCo model of robot, floor and gantry under given conditions."""

import math

import mujoco
import numpy as np

from adp_core import g1
from adp_sim.conditions import Conditions
from adp_sim.gantry import add_gantry
from adp_sim.model import FLOOR, add_mass, build_spec

PHYSICS_STEP = 0.002
"""Seconds."""
STEPS_PER_CONTROL = round(g1.CONTROL_PERIOD / PHYSICS_STEP)
_TORSO_MIDDLE = (0.0, 0.0, 0.18)


def world_spec(conditions: Conditions, *, meshes: bool = False) -> mujoco.MjSpec:
    """Gravity points along -z, and the floor, sloped or not, passes through the origin."""
    spec = build_spec(
        conditions.variant,
        hand_mass=conditions.hand_mass,
        gear_friction=conditions.gear_friction,
        floor_friction=conditions.floor_friction,
        timestep=PHYSICS_STEP,
        meshes=meshes,
    )
    for body in spec.bodies:
        body.mass *= conditions.mass_scale
        body.inertia = body.inertia * conditions.mass_scale
        body.fullinertia = body.fullinertia * conditions.mass_scale
    add_mass(spec, g1.TORSO_LINK, conditions.torso_payload, _TORSO_MIDDLE)
    half, uphill = math.radians(conditions.slope) / 2, math.radians(conditions.slope_direction)
    axis = np.array([math.sin(uphill), -math.cos(uphill), 0.0])
    spec.geom(FLOOR).quat = [math.cos(half), *(math.sin(half) * axis)]
    add_gantry(spec)
    # The robot is one island, so looking for more only costs time.
    spec.option.disableflags |= int(getattr(mujoco.mjtDisableBit, "mjDSBL_ISLAND", 0))
    return spec
