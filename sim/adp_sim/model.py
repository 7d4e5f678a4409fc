"""Makes the MuJoCo model of a build that simulation, benchmark and training all use.

`qpos` is the pelvis position, its quaternion and the build's joints. Actuator `i` drives
joint `i` with `ctrl - kp q - kd dq`, so that MuJoCo integrates the damping implicitly: write
`ctrl = tau + kp q_cmd + kd dq_cmd`, the gains to `actuator_biasprm[:, 1:3]` (negated) and the
torque bounds to `actuator_forcerange`.
"""

from collections.abc import Iterable
from xml.etree import ElementTree

import mujoco
import numpy as np

from adp_core.build import Build, Load
from adp_core.constants import GRAVITY, Array
from adp_core.urdf import carrier_of, urdf_tree

FLOOR = "floor"
SOLE_GEOMS = tuple(tuple(f"{side}_sole{i}" for i in range(4)) for side in ("left", "right"))
"""Names of the four spheres under each foot."""
COLLISION_GROUP = 3
"""Geom group of the collision shapes, which MuJoCo's renderer hides by default."""


def build_spec(
    build: Build,
    *,
    loads: Iterable[Load] = (),
    gear_friction: bool = True,
    floor_friction: float = 1.0,
    timestep: float = 0.002,
    meshes: bool = False,
) -> mujoco.MjSpec:
    """The robot on a floor at z = 0, ready to be extended or compiled.

    `meshes` adds the vendor's meshes, for the eye only. The floor's friction alone decides a
    contact with it.
    """
    spec = mujoco.MjSpec.from_string(_urdf(build, loads, meshes))
    spec.option.timestep = timestep
    spec.option.gravity = [0, 0, -GRAVITY]
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.body(build.base_link).add_freejoint(name="base")
    _add_motors(spec, build, gear_friction)
    _add_shapes(spec, build, floor_friction)
    return spec


def body_id(model: mujoco.MjModel, build: Build, link: str) -> int:
    """The body of `model` that `link` is, or is a rigid part of."""
    return model.body(carrier_of(build, link)).id


def standing_height(model: mujoco.MjModel, pose: Array) -> float:
    """Height (m) of an upright pelvis at which the soles just touch the floor in `pose`."""
    data = mujoco.MjData(model)
    data.qpos[:3], data.qpos[7:] = 0, pose
    mujoco.mj_kinematics(model, data)
    soles = [model.geom(name).id for foot in SOLE_GEOMS for name in foot]
    return float(np.max(model.geom_size[soles, 0] - data.geom_xpos[soles, 2]))


def _urdf(build: Build, loads: Iterable[Load], meshes: bool) -> str:
    """The build's URDF, with no collision shape but the spheres of the soles."""
    robot = urdf_tree(build, loads)
    for link in robot.findall("link"):
        for shape in link.findall("collision") + ([] if meshes else link.findall("visual")):
            if shape.find("geometry/sphere") is None:
                link.remove(shape)
    for mesh in robot.iter("mesh"):
        mesh.set("filename", mesh.attrib["filename"].rpartition("/")[2])
    ElementTree.SubElement(
        ElementTree.SubElement(robot, "mujoco"),
        "compiler",
        meshdir=str(build.urdf_file.parents[1] / "meshes"),
        discardvisual="false",
        fusestatic="true",
    )
    return ElementTree.tostring(robot, encoding="unicode")


def _add_motors(spec: mujoco.MjSpec, build: Build, gear_friction: bool) -> None:
    for described in build.joints:
        joint, motor = spec.joint(described.name), described.motor
        joint.armature = motor.armature
        joint.frictionloss = gear_friction * motor.dry_friction
        # A scalar in MuJoCo 3, and the first coefficient of a polynomial in later releases.
        damping = np.zeros_like(joint.damping)
        damping.flat[0] = gear_friction * motor.viscous_friction
        joint.damping = damping
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        actuator = spec.add_actuator(
            name=described.name,
            target=described.name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            forcelimited=mujoco.mjtLimited.mjLIMITED_TRUE,
            forcerange=[-motor.torque_limit, motor.torque_limit],
        )
        actuator.biasprm[1:3] = -described.stiffness, -described.damping


def _add_shapes(spec: mujoco.MjSpec, build: Build, floor_friction: float) -> None:
    # A geom with contype 1 and conaffinity 0 meets the floor and nothing else.
    floor = spec.worldbody.add_geom(
        name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=0, priority=1
    )
    floor.friction[0] = floor_friction
    for link, names in zip(build.foot_links, SOLE_GEOMS, strict=True):
        spheres = [g for g in spec.body(link).geoms if g.type == mujoco.mjtGeom.mjGEOM_SPHERE]
        for sphere, name in zip(spheres, names, strict=True):
            sphere.name, sphere.conaffinity, sphere.group = name, 0, COLLISION_GROUP
    for name, capsule in build.capsules.items():
        spec.body(capsule.link).add_geom(
            name=name,
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[*capsule.start, *capsule.end],
            size=[capsule.radius, 0, 0],
            contype=int(capsule.link not in build.foot_links),
            conaffinity=0,
            density=0,
            group=COLLISION_GROUP,
        )
    for first, second in build.collision_pairs:
        spec.add_pair(geomname1=first, geomname2=second, condim=1)
