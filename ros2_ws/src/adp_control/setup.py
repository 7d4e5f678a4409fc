"""For `colcon build`. The rest of ADP is installed with pip: see docs/install.md."""

from xml.etree import ElementTree

from setuptools import setup

manifest = ElementTree.parse("package.xml")
name = manifest.findtext("name")

setup(
    name=name,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    packages=[name],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{name}"]),
        (f"share/{name}", ["package.xml"]),
        (f"share/{name}/launch", ["../../../launch/humanoid.launch.py"]),
        # As data, the scripts keep their first line, and run in the Python that is active.
        (f"lib/{name}", ["scripts/control_node", "scripts/bridge_node"]),
    ],
)
