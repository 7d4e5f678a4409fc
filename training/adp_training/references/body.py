"""A build as one rigid body, measured with Pinocchio in its standing pose."""

import numpy as np
import pinocchio as pin

from adp_core.build import Build
from adp_core.urdf import urdf_text
from adp_sim.model import SOLE_GEOMS, build_spec


class RigidBody:
    """Units are SI."""

    def __init__(self, build: Build) -> None:
        self.model = pin.buildModelFromXML(urdf_text(build), pin.JointModelFreeFlyer())
        """The whole robot, for posing it."""
        data, pose = self.model.createData(), np.r_[0, 0, 0, 0, 0, 0, 1, build.pose]
        pin.ccrba(self.model, data, pose, np.zeros(self.model.nv))
        pin.framesForwardKinematics(self.model, data, pose)
        foot, spec = data.oMf[self.model.getFrameId(build.foot_links[0])], build_spec(build)
        spheres = [spec.geom(name) for name in SOLE_GEOMS[0]]
        centres, radius = np.array([foot.act(s.pos) for s in spheres]), spheres[0].size[0]
        self.mass, self.inertia = data.Ig.mass, np.array(data.Ig.inertia)
        """The inertia is 3 x 3, about the centre of mass."""
        self.height = float(data.com[0][2] - centres[:, 2].mean() + radius)
        """Of the centre of mass over the soles."""
        self.half_stance = float(centres[:, 1].mean())
        """From the plane of symmetry to the middle of a sole."""
        self.half_sole = np.abs(centres - centres.mean(axis=0)).min(axis=0)[:2]
        """Half of a sole's length and width."""
        self.sole = foot.actInv(centres.mean(axis=0) - [0, 0, radius])
        """The middle of a sole's underside, in its foot's frame."""
