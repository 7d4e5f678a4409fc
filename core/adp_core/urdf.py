"""The URDF of a build, from which both MuJoCo and Pinocchio make their models."""

import functools
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from adp_core.build import Build, Load
from adp_core.constants import Array

_LUMP = 1e-3
"""m^2: the inertia of a compact load over its mass."""


def urdf_tree(build: Build, loads: Iterable[Load] = ()) -> Element:
    """The vendor's file with the build's changes, carrying further `loads`."""
    robot = ElementTree.parse(build.urdf_file).getroot()
    for joint in robot.findall("joint"):
        if joint.attrib["name"] not in build.joint_names:
            joint.set("type", "fixed")
    for name, origin in build.joint_origins.items():
        _part(robot, f"joint[@name='{name}']/origin").set("xyz", _text(origin))
    for name, mass in build.link_masses.items():
        given, inertia = (_part(robot, f"link[@name='{name}']//{t}") for t in ("mass", "inertia"))
        scale = mass / float(given.attrib["value"])
        given.set("value", str(mass))
        inertia.attrib = {key: str(float(value) * scale) for key, value in inertia.items()}
    for number, load in enumerate(load for load in (*loads, *build.loads) if load.mass > 0):
        _add_load(robot, f"load{number}", load)
    return robot


def urdf_text(build: Build) -> str:
    return ElementTree.tostring(urdf_tree(build), encoding="unicode")


def sole_points(build: Build) -> Array:
    """m, in the foot's frame: the lowest point of each sphere under the left foot."""
    shapes = urdf_tree(build).findall(f"link[@name='{build.foot_links[0]}']/collision")
    points = np.array([_part(shape, "origin").attrib["xyz"].split() for shape in shapes], float)
    points[:, 2] -= [float(_part(shape, "geometry/sphere").attrib["radius"]) for shape in shapes]
    return points


@functools.cache
def carrier_of(build: Build, link: str) -> str:
    """The link of which `link` is a rigid part, and which is left when a model merges the two."""
    joints = {_part(j, "child").attrib["link"]: j for j in urdf_tree(build).findall("joint")}
    while link in joints and joints[link].get("type") == "fixed":
        link = _part(joints[link], "parent").attrib["link"]
    return link


def _add_load(robot: Element, name: str, load: Load) -> None:
    inertial = SubElement(SubElement(robot, "link", name=name), "inertial")
    SubElement(inertial, "mass", value=str(load.mass))
    xx, yy, zz = map(str, load.inertia or [load.mass * _LUMP] * 3)
    SubElement(inertial, "inertia", ixx=xx, iyy=yy, izz=zz, ixy="0", ixz="0", iyz="0")
    joint = SubElement(robot, "joint", name=f"{name}_joint", type="fixed")
    SubElement(joint, "origin", xyz=_text(load.centre))
    SubElement(joint, "parent", link=load.link)
    SubElement(joint, "child", link=name)


def _part(element: Element, path: str) -> Element:
    if (part := element.find(path)) is None:
        raise LookupError(f"the URDF has no {path}")
    return part


def _text(numbers: Iterable[float]) -> str:
    return " ".join(map(str, numbers))
