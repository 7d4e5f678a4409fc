"""A build as one rigid body, measured with Pinocchio in its standing pose."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from adp_core.build import Build
from adp_core.constants import Array
from adp_core.urdf import urdf_text
from adp_sim.model import SOLE_GEOMS, build_spec


@dataclass(frozen=True)
class RigidBody:
    mass: float
    """kg."""
    inertia: Array
    """3 x 3, about the centre of mass, kg m^2."""
    height: float
    """Of the centre of mass over the soles, m."""
    half_stance: float
    """From the plane of symmetry to the middle of a sole, m."""
    half_sole: Array
    """Half of a sole's length and width, m."""
    sole: Array
    """The middle of a sole's underside, in its foot's frame, m."""


def robot_model(build: Build) -> pin.Model:
    return pin.buildModelFromXML(urdf_text(build), pin.JointModelFreeFlyer())


def standing_body(build: Build) -> RigidBody:
    model = robot_model(build)
    data = model.createData()
    pose = np.concatenate([[0, 0, 0, 0, 0, 0, 1], build.pose])
    pin.ccrba(model, data, pose, np.zeros(model.nv))
    pin.framesForwardKinematics(model, data, pose)
    foot = data.oMf[model.getFrameId(build.foot_links[0])]
    spec = build_spec(build)
    spheres = [spec.geom(name) for name in SOLE_GEOMS[0]]
    sole = np.array([foot.act(sphere.pos) for sphere in spheres])
    return RigidBody(
        mass=data.Ig.mass,
        inertia=np.array(data.Ig.inertia),
        height=float(data.com[0][2] - sole[:, 2].mean() + spheres[0].size[0]),
        half_stance=float(sole[:, 1].mean()),
        half_sole=np.abs(sole - sole.mean(axis=0)).min(axis=0)[:2],
        sole=foot.actInv(sole.mean(axis=0) - [0, 0, spheres[0].size[0]]),
    )
