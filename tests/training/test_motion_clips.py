"""Motion clips become references whose forces are those that MuJoCo's floor gave."""

import numpy as np
import pytest
import torch

from adp_cli.main import main
from adp_core.constants import GRAVITY
from adp_core.g1 import STANDARD
from adp_core.policy import Policy
from adp_core.state import Inputs
from adp_experiments.simulation import Simulation
from adp_sim.conditions import NOMINAL
from adp_training.config import TrainConfig
from adp_training.references.inverse_dynamics import references_from
from adp_training.references.store import ReferenceSet
from adp_training.snapshot import Snapshot
from adp_training.trainer import Trainer


def row_of(robot):
    return robot.data.qpos[np.r_[:3, 4:7, 3, 7:36]]


@pytest.fixture(scope="module")
def rollout():
    """For each physics step of 3 s of walking: the file's row, the loads and the momentum."""
    simulation = Simulation(Policy.load(), NOMINAL)
    simulation.inputs, robot = Inputs(velocity=(0.7, 0, 0.4)), simulation.robot
    list(simulation.run(1.5))
    seen = [
        (row_of(robot), robot.foot_forces, robot.angular_momentum)
        for _ in simulation.run(3.0, stride=1)
    ]
    rows, forces, momentum = map(np.array, zip(*seen, strict=True))
    return rows, forces / (STANDARD.mass * GRAVITY), momentum


def write(path, rows, rate=30, edit=lambda text: text, encoding="utf-8"):
    rows = rows[(np.arange(int(len(rows) * rate / 500)) * 500 / rate).round().astype(int)]
    text = "".join(",".join(f"{value:.6f}" for value in row) + "\n" for row in rows)
    path.write_bytes(edit(text).encode(encoding))
    return path


def test_clips_with_starts_stops_sidesteps_and_turns_carry_the_weight(tmp_path):
    ahead = [(speed, 0, 0) for speed in (0, 0.4, 0.8, 1.15, 0.6, -0.45)]
    aside = [(0, 0.6, 0), (0, 0, 0), (0, -0.6, 0), (0.3, 0, 1.1), (0.3, 0, -1.1)]
    for commands in ahead, aside:
        simulation, rows = Simulation(Policy.load(), NOMINAL), []
        for command in commands:
            simulation.inputs = Inputs(velocity=command)
            rows += [row_of(simulation.robot) for _ in simulation.run(4.0, stride=1)]
        found = references_from([write(tmp_path / "walk.csv", np.array(rows))], 30, STANDARD)
        clip = Snapshot.from_rows(STANDARD, torch.tensor(found.frames).T)
        np.testing.assert_allclose(clip.foot_load.sum(0).mean(-1), [0, 0, 1], atol=0.03)


@pytest.mark.parametrize("rate", [25, 50, 250])
def test_inverse_dynamics_finds_the_true_forces_and_momentum(rollout, tmp_path, rate):
    rows, loads, momentum = rollout
    found = references_from([write(tmp_path / "walk.csv", rows, rate)], rate, STANDARD)
    clip = Snapshot.from_rows(STANDARD, torch.tensor(found.frames).T)
    count, inner = len(found.frames), slice(10, -10)
    true = loads[1 : 1 + 10 * count].reshape(count, 10, 2, 3).mean(1)[inner]
    error = np.moveaxis(clip.foot_load.numpy(), -1, 0)[inner] - true
    # Most of the vertical error is in the impacts, which poses do not show.
    assert (np.sqrt((error**2).mean((0, 1))) < [0.04, 0.04, 0.2]).all()
    assert np.mean((error + true > 0.05)[..., 2] == (true > 0.05)[..., 2]) > 0.9
    assert np.abs(error.mean(0)).max() < 0.03
    assert np.abs(clip.momentum.numpy().T - momentum[11::10][:count])[inner].mean() < 0.08
    np.testing.assert_allclose(clip.command[:, 40:-40].mean(1), [0.7, 0, 0.4], atol=0.1)


@pytest.mark.parametrize(
    ("edit", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: ",".join(["größe"] * 36) + "\n" + text + "\n\n", "cp1252"),
        (lambda text: text.replace(",", ", ").replace("\n", ",\n") + ",,,\n", "utf-8"),
    ],
)
def test_a_clip_as_a_spreadsheet_saves_it_gives_the_same(rollout, tmp_path, edit, encoding):
    paths = (
        write(tmp_path / "a.csv", rollout[0]),
        write(tmp_path / "b c.csv", rollout[0], 30, edit, encoding),
    )
    clean, saved = np.split(references_from(paths, 30, STANDARD).frames, 2)
    np.testing.assert_array_equal(clean, saved)


@pytest.mark.parametrize(
    ("spoil", "edit", "message"),
    [
        (lambda r: r[:, :30], None, "line 1 has 30 columns"),
        (lambda r: r[:, np.r_[:3, 6, 3:6, 7:36]], None, "x y z w"),
        (lambda r: r * np.repeat([1000, 1], [3, 33]), None, "in metres"),
        (lambda r: r * np.repeat([1, 57.3], [7, 29]), None, "Angles are in rad"),
        (lambda r: r[:300], None, "must last 1 s"),
        (lambda r: np.tile(r[::4], (2, 1)), None, "30 frames a second"),
        (None, lambda text: text.replace(",", ";"), "between commas"),
        (None, lambda text: text + text[:-9] + "n/a\n", "could not convert"),
        (None, lambda text: "nan" + text[text.index(",") :], "line 1 holds a number that is not"),
        (None, lambda text: "", "no frames"),
    ],
)
def test_a_wrong_clip_is_refused_by_its_cause(rollout, tmp_path, capsys, spoil, edit, message):
    path = write(tmp_path / "walk.csv", (spoil or np.copy)(rollout[0]), 30, edit or str)
    assert main(["reference", "--from", str(path), "-o", str(tmp_path / "set.npz")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "set.npz").exists()


@pytest.mark.parametrize("kind", ["adp", "amp", "pointwise"])
def test_a_prior_learns_from_clips_alone(rollout, tmp_path, kind):
    path = write(tmp_path / "walk.csv", rollout[0])
    assert main(["reference", "--from", str(path), "-o", str(tmp_path / "set.npz")]) == 0
    config = TrainConfig(environments=16, prior={"kind": kind, "batch": 16})
    trainer = Trainer(config, ReferenceSet.load(tmp_path / "set.npz", STANDARD))
    trainer.iterate()
    assert 0 < trainer.report()["prior/reward"] <= 1
