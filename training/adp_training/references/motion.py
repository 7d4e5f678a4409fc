"""The motion of a single rigid body on two feet, as trajectory optimisation gives it."""

from dataclasses import dataclass

import numpy as np

from adp_core.constants import Array

LIFT = 0.08
"""m, of a sole in mid-swing."""


@dataclass(frozen=True)
class RigidMotion:
    """Knots come last; states have one more of them than forces. SI units, in the floor's frame."""

    command: Array
    position: Array
    velocity: Array
    momentum: Array
    """Angular, about the centre of mass."""
    attitude: Array
    """Roll, pitch and yaw."""
    ang_vel: Array
    """In the heading frame."""
    force: Array
    """2 feet x 3 x knots."""
    contact_point: Array
    """Each foot's centre of pressure, shaped like `force`."""
    soles: Array
    """2 feet x 4 x states: the middle of each sole, and its yaw."""


def swing(start: Array, goal: Array, share: Array) -> Array:
    """A sole's middle and yaw (4 x samples) at a `share` of a swing from rest to rest."""
    blend = share**2 * (3 - 2 * share)
    place = start * (1 - blend) + goal * blend
    place[2] = np.maximum(place[2], LIFT * np.sin(np.pi * share) ** 2)
    return place
