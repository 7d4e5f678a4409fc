"""Runs with several workers, all on this machine's loopback interface."""

import functools
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from adp_cli.main import main
from adp_training.checkpoint import FILE_NAME, Checkpoint
from adp_training.config import TrainConfig
from adp_training.run import on_workers

TINY = "environments=17 ppo.rollout=4 ppo.minibatches=2 prior.batch=16 "
TINY = (TINY + "commands.forward=[0,0.2] commands.left=0 commands.yaw=0").split()


def test_workers_have_their_own_robots_and_learn_the_same(references, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("peers"))
    from one_worker import train_and_save

    config = TrainConfig(environments=17, threads=2, ppo={"rollout": 4, "minibatches": 2})
    assert on_workers(config, functools.partial(train_and_save, config, references, tmp_path)) == 2
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    floors = first.pop("friction").tolist(), second.pop("friction").tolist()
    assert (len(floors[0]), len({*floors[0], *floors[1]})) == (9, 17)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first["mean"].tolist() == [1.5, 15]
    assert (first["state"]["steps"], first["state"]["blow_ups"]) == (3 * 17 * 4, 5 + 3)
    assert first["state"]["levels"][0] == pytest.approx(config.pushes.first_level + 3 * 0.05)


def test_a_run_whose_worker_dies_says_so_and_resumes_with_other_workers(tmp_path):
    words = ["-m", "adp_cli", "train", "--run", str(tmp_path), *TINY]
    command = [sys.executable, *words, "threads=2", "steps=1e9"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        try:
            while not (tmp_path / FILE_NAME).exists():
                assert run.poll() is None
                time.sleep(0.1)
            workers = children_of(run.pid)
            os.kill(workers[-1], signal.SIGKILL)
            error = run.communicate(timeout=300)[1]
        finally:
            run.kill()
    assert run.returncode == 2
    assert re.fullmatch(
        r"adp: worker \d of 2 died: .* -9 \(Killed\).* same command resumes.*\n", error
    )
    assert not any(Path(f"/proc/{pid}").exists() for pid in workers)

    steps = Checkpoint.load(tmp_path).state["steps"]
    assert main([*words[2:], "threads=1", f"steps={steps + 68}"]) == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port"
    command = [sys.executable, *torchrun.split(), str(port), "-m", "--", *words[1:]]
    command.append(f"steps={steps + 2 * 68}")
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, env=loopback, capture_output=True, text=True, check=True)
    assert done.stdout.count("Next: adp export") == 1
    state = Checkpoint.load(tmp_path).state
    assert state["steps"] == steps + 2 * 68
    assert state["ppo"]["optimisers"][0][0]["step"] == state["steps"] // 68 * 2


def children_of(parent):
    """The spawned workers, without multiprocessing's own helper."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            own = f"PPid:\t{parent}\n" in (process / "status").read_text()
            if own and b"spawn_main" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
        except OSError:
            continue
    return found


def test_more_workers_than_samples_are_refused(tmp_path, capsys):
    assert main(["train", "--run", str(tmp_path / "run"), *TINY, "threads=18"]) == 2
    assert "17 environments are too few for 18 workers" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
