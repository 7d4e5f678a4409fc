"""The `adp` command before any subcommand does its work."""

import subprocess
import sys

import pytest

from adp_cli.main import main


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "adp_cli", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "sim2sim" in run.stdout and "adp_cli.main" in imported
    order = [run.stdout.index(f"\n  {name} ") for name in ("sim2sim", "train", "launch", "report")]
    assert order == sorted(order)
    assert not imported & {"torch", "mujoco", "rclpy", "cyclonedds", "pinocchio", "numpy"}


@pytest.mark.parametrize(("module", "extra"), [("rclpy", "ros"), ("unitree_sdk2py", "robot")])
def test_a_missing_extra_gives_the_line_that_installs_it(module, extra, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    assert main(["launch"]) == 2
    assert f"-m pip install 'adp[{extra}]'" in capsys.readouterr().err
