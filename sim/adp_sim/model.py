"""Builds the MuJoCo model of the G1 that simulation, benchmark and training all use.

`qpos` is the pelvis position, its quaternion and the joints in motor order. Actuator `i` drives
joint `i` with `ctrl - kp q - kd dq`, so that MuJoCo integrates the damping implicitly: write
`ctrl = tau + kp q_cmd + kd dq_cmd`, the gains to `actuator_biasprm[:, 1:3]` (negated) and the
torque bounds to `actuator_forcerange`.
"""

from xml.etree import ElementTree

import mujoco
import numpy as np

from adp_core import g1
from adp_core.motors import (
    DEFAULT_VARIANT,
    LOCKED_RANGE,
    POLICY_DAMPING,
    POLICY_STIFFNESS,
    Variant,
    variant_of,
)
from adp_sim.shapes import CAPSULES, PAIRS

FLOOR = "floor"
SOLE_GEOMS = tuple(tuple(f"{link}_sole{i}" for i in range(4)) for link in g1.FOOT_LINKS)
"""Names of the four spheres under each foot."""
COLLISION_GROUP = 3
"""Geom group of the collision shapes, which MuJoCo's renderer hides by default."""


def build_spec(
    variant: int = DEFAULT_VARIANT,
    *,
    hand_mass: float = 0.0,
    gear_friction: bool = True,
    floor_friction: float = 1.0,
    timestep: float = 0.002,
    meshes: bool = False,
) -> mujoco.MjSpec:
    """The robot on a floor at z = 0, ready to be extended or compiled.

    `hand_mass` (kg) is added to each hand. `meshes` adds the vendor's meshes, for the eye only.
    The floor's friction alone decides a contact with it.
    """
    build = variant_of(variant)
    spec = mujoco.MjSpec.from_string(_urdf(meshes))
    spec.option.timestep = timestep
    spec.option.gravity = [0, 0, -g1.GRAVITY]
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.body(g1.BASE_LINK).add_freejoint(name="base")
    _add_motors(spec, build, gear_friction)
    _add_shapes(spec, floor_friction)
    for link in g1.HAND_LINKS:
        add_mass(spec, link, hand_mass, (0.1, 0.0, 0.0))
        add_mass(spec, link, build.extra_wrist_mass, (-0.015, 0.0, 0.0))
    return spec


def add_mass(spec: mujoco.MjSpec, link: str, mass: float, at: tuple[float, float, float]) -> None:
    """Fix a compact load of `mass` (kg) to `link`, at a point (m) in the link's frame."""
    if mass > 0:
        spec.body(link).add_body(
            pos=at, ipos=[0, 0, 0], mass=mass, inertia=[mass * 1e-3] * 3, explicitinertial=True
        )


def standing_height(model: mujoco.MjModel, pose: g1.Array = g1.DEFAULT_POSE) -> float:
    """Height (m) of an upright pelvis at which the soles just touch the floor in `pose`."""
    data = mujoco.MjData(model)
    data.qpos[:3] = 0
    data.qpos[7 : 7 + g1.NUM_JOINTS] = pose
    mujoco.mj_kinematics(model, data)
    soles = [model.geom(name).id for foot in SOLE_GEOMS for name in foot]
    return float(np.max(model.geom_size[soles, 0] - data.geom_xpos[soles, 2]))


def _urdf(meshes: bool) -> str:
    """The vendor's URDF, with no collision shape but the spheres of the soles."""
    path = g1.urdf_path()
    robot = ElementTree.parse(path).getroot()
    for link in robot.findall("link"):
        for shape in link.findall("collision") + ([] if meshes else link.findall("visual")):
            if shape.find("geometry/sphere") is None:
                link.remove(shape)
    for mesh in robot.iter("mesh"):
        mesh.set("filename", mesh.attrib["filename"].rpartition("/")[2])
    ElementTree.SubElement(
        ElementTree.SubElement(robot, "mujoco"),
        "compiler",
        meshdir=str(path.parents[1] / "meshes"),
        discardvisual="false",
        fusestatic="true",
    )
    return ElementTree.tostring(robot, encoding="unicode")


def _add_motors(spec: mujoco.MjSpec, build: Variant, gear_friction: bool) -> None:
    motors = build.motors
    for i, name in enumerate(g1.JOINT_NAMES):
        joint = spec.joint(name)
        joint.armature = motors.armature[i]
        joint.frictionloss = gear_friction * motors.dry_friction[i]
        # A scalar in MuJoCo 3, and the first coefficient of a polynomial in later releases.
        damping = np.zeros_like(joint.damping)
        damping.flat[0] = gear_friction * motors.viscous_friction[i]
        joint.damping = damping
        joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        if i in build.locked_joints:
            joint.range = [-LOCKED_RANGE, LOCKED_RANGE]
        actuator = spec.add_actuator(
            name=name,
            target=name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            forcelimited=mujoco.mjtLimited.mjLIMITED_TRUE,
            forcerange=[-motors.torque_limit[i], motors.torque_limit[i]],
        )
        actuator.biasprm[1:3] = -POLICY_STIFFNESS[i], -POLICY_DAMPING[i]


def _add_shapes(spec: mujoco.MjSpec, floor_friction: float) -> None:
    # A geom with contype 1 and conaffinity 0 meets the floor and nothing else.
    floor = spec.worldbody.add_geom(
        name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=0, priority=1
    )
    floor.friction[0] = floor_friction
    for link, names in zip(g1.FOOT_LINKS, SOLE_GEOMS, strict=True):
        spheres = [g for g in spec.body(link).geoms if g.type == mujoco.mjtGeom.mjGEOM_SPHERE]
        for sphere, name in zip(spheres, names, strict=True):
            sphere.name, sphere.conaffinity, sphere.group = name, 0, COLLISION_GROUP
    for name, capsule in CAPSULES.items():
        spec.body(capsule.link).add_geom(
            name=name,
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=[*capsule.start, *capsule.end],
            size=[capsule.radius, 0, 0],
            contype=int(capsule.link not in g1.FOOT_LINKS),
            conaffinity=0,
            density=0,
            group=COLLISION_GROUP,
        )
    for first, second in PAIRS:
        spec.add_pair(geomname1=first, geomname2=second, condim=1)
