import json
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
import yaml

from adp_cli.main import main
from adp_control import launch_plan
from adp_control.__main__ import run
from adp_control.arguments import Arguments, Process, given_flags, processes, wants_ros


def executables(**given):
    return [process.executable for process in processes(Arguments.parse(given))]


def test_the_process_list():
    assert executables() == ["control_node", "bridge_node"]
    assert executables(node="false") == ["bridge_node"]
    assert executables(robot="real", interface="eth0") == ["control_node"]


def test_each_kind_of_robot_has_its_own_domain():
    assert Arguments.parse({"domain": ""}).domain == 1
    assert Arguments.parse({"robot": "real", "interface": "eth0", "domain": ""}).domain == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("robot:=real", "needs interface:="),
        ("robot:=real interface:=lo scenario:=default", "scenario:= is for a simulation"),
        ("robot:=real interface:=lo viewer:=true", "viewer:= is for a simulation"),
        ("robot:=real interface:=lo conditions:=realistic", "conditions:= is for a simulation"),
        ("ros:=false scenario:=default", "scenario:= needs ROS"),
        ("rviz:=true", "use ros2 launch"),
        ("robot:=Real", "'sim' or 'real'"),
        ("domain:=0", "the robot's"),
        ("domain:=300", "domain:=300"),
        ("interface:=eth0", "lo only"),
        ("polcy:=a.onnx", "Did you mean policy?"),
        ("viewer:=maybe", "viewer:=maybe"),
        ("viewer=true", "name:=value"),
        ("domain:=3 domain:=4", "twice"),
        ("namespace:=my-robot", "ROS name"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(arguments, words, capsys, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("a process was started"))
    assert main(["launch", *arguments.split()]) == 2
    assert words in capsys.readouterr().err


def test_the_launch_file_is_told_the_arguments_and_the_same_processes(python):
    given = {"robot": "real", "interface": "eth0", "policy": "my policy #1.onnx"}
    plan = json.loads(python("-m", "adp_control.launch_plan", json.dumps(given)).stdout)
    assert [Process(**each) for each in plan["processes"]] == processes(Arguments.parse(given))
    defaults = {each["name"]: each["default_value"] for each in plan["arguments"]}
    assert Arguments.parse(defaults) == Arguments() and defaults.keys() == set(vars(Arguments()))
    assert all(each["description"] for each in plan["arguments"])

    refusal = python("-m", "adp_control.launch_plan", '{"polcy": "a.onnx"}')
    assert refusal.returncode == 2 and "Did you mean policy?" in refusal.stderr


def test_a_node_without_ros_reads_the_same_arguments():
    given = {"robot": "real", "interface": "eth0", "ros": "false", "log_dir": 'a:="ü" -p 1'}
    (process,) = processes(arguments := Arguments.parse(given))
    assert Arguments.parse(given_flags(process.ros_arguments)) == arguments
    assert not wants_ros(process.ros_arguments)
    assert wants_ros(processes(Arguments())[0].ros_arguments)


def test_rviz_gets_its_layout_and_the_state_publisher_the_builds_urdf(capsys):
    given = {"robot": "real", "interface": "eth0", "rviz": "true", "variant": "4"}
    launch_plan.main(json.dumps(given))
    publisher, rviz = json.loads(capsys.readouterr().out)["displays"]
    robot = ElementTree.fromstring(publisher["parameters"][0]["robot_description"])
    assert len(robot.findall("joint[@type='revolute']")) == 23
    meshes = [unquote(mesh.get("filename")).removeprefix("file://") for mesh in robot.iter("mesh")]
    assert meshes and all(Path(mesh).is_file() for mesh in meshes)
    layout = yaml.safe_load(Path(rviz["arguments"][1]).read_text())
    assert layout["Visualization Manager"]["Global Options"]["Fixed Frame"] == "odom"


def test_the_ros_wheels_are_refused_beside_a_sourced_ros(monkeypatch, capsys, tmp_path):
    (tmp_path / "ros_rclpy-7.1.6.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ROS_VERSION", "2")
    assert run("control_node") == 2
    assert "a second ROS" in capsys.readouterr().err


@pytest.mark.parametrize("chosen", ["", "rmw_cyclonedds_cpp"])
def test_a_ros_without_fast_dds_is_refused_with_the_fix(chosen, monkeypatch, capsys):
    monkeypatch.setenv("RMW_IMPLEMENTATION", chosen)
    monkeypatch.setattr("adp_control.__main__.FAST_DDS", "rmw_that_is_not_installed")
    assert run("control_node") == 2
    assert "apt install ros-$ROS_DISTRO-rmw-fastrtps-cpp" in capsys.readouterr().err
