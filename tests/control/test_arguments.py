import pytest

from adp_cli.main import main
from adp_control.arguments import Arguments, processes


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
