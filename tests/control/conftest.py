"""Real processes on real DDS. All of them keep to loopback, on domains of this test run's own."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest

from adp_core.policy import Policy

TIMEOUT = 600
"""Seconds. Only a hang takes this long."""


@pytest.fixture(scope="session")
def policy():
    return Policy.load()


@pytest.fixture
def domain(monkeypatch, tmp_path_factory):
    """The SDK's. ROS gets the next one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    number = 10 + 2 * (os.getpid() % 45)
    monkeypatch.setenv("ROS_DOMAIN_ID", str(number + 1))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    return number


@pytest.fixture
def python():
    """Runs Python to its end."""

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)

    return run


@pytest.fixture
def launch(domain, policy, tmp_path):
    """Starts `adp launch` in a process group of its own, which is ended after the test."""
    started = []

    def start(*arguments, **options):
        given = {"domain": domain, "policy": policy.path, "log_dir": tmp_path / "logs"}
        given |= dict(a.split(":=") for a in arguments)
        command = [sys.executable, "-m", "adp_cli", "launch"]
        command += [f"{name}:={value}" for name, value in given.items()]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        started.append(subprocess.Popen(command, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in reversed(started):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=TIMEOUT)
