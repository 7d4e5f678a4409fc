"""A build's URDF for viewers."""

import functools
import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from adp_core.build import Build, Capsule, Point
from adp_core.urdf import urdf_tree

_GREY = "0.7 0.7 0.75 1"


def with_meshes(build: Build) -> str:
    """For this host: it names each mesh by its absolute path, which needs no ROS package."""
    robot, meshes = urdf_tree(build), build.urdf_file.parent.parent / "meshes"
    for mesh in robot.iter("mesh"):
        mesh.set("filename", (meshes / mesh.attrib["filename"].rpartition("/")[2]).as_uri())
    return ElementTree.tostring(robot, encoding="unicode")


@functools.cache
def with_capsules(build: Build) -> str:
    """For a log: it draws the collision shapes, and so needs no other file."""
    robot = urdf_tree(build)
    links = {link.attrib["name"]: link for link in robot.findall("link")}
    for link in links.values():
        link[:] = link.findall("inertial")
    for capsule in build.capsules.values():
        _draw(links[capsule.link], capsule)
    return ElementTree.tostring(robot, encoding="unicode")


def _draw(link: Element, capsule: Capsule) -> None:
    def shape(kind: str, place: Point, rpy: str = "0 0 0", **sizes: float) -> None:
        visual = SubElement(link, "visual")
        SubElement(visual, "origin", xyz=" ".join(map(str, place)), rpy=rpy)
        SubElement(SubElement(visual, "geometry"), kind, {k: str(v) for k, v in sizes.items()})
        SubElement(SubElement(visual, "material", name="capsule"), "color", rgba=_GREY)

    x, y, z = np.subtract(capsule.end, capsule.start).tolist()
    middle = np.mean([capsule.start, capsule.end], axis=0).tolist()
    rpy = f"0 {math.atan2(math.hypot(x, y), z)} {math.atan2(y, x)}"
    shape("cylinder", middle, rpy, radius=capsule.radius, length=math.hypot(x, y, z))
    for end in (capsule.start, capsule.end):
        shape("sphere", end, radius=capsule.radius)
