"""References obey the single rigid body's equations, and features mean what they say."""

from dataclasses import replace

import mujoco
import numpy as np
import pinocchio as pin
import pytest
import torch

from adp_cli.main import main
from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_core.errors import AdpError
from adp_core.g1 import STANDARD, build_of
from adp_sim.model import SOLE_GEOMS
from adp_training.config import Commands, TrainConfig
from adp_training.engines.base import training_spec
from adp_training.features import DYNAMICS, Features
from adp_training.references import generate, solving, store
from adp_training.references.body import RigidBody
from adp_training.references.cache import references_for
from adp_training.references.generate import command_grid, generate_references, stride_snapshot
from adp_training.references.legs import Legs
from adp_training.references.store import ReferenceSet
from adp_training.references.stride import FRICTION, LIFT, StrideSolver, gait_for
from adp_training.snapshot import Snapshot
from adp_training.trainer import Trainer

BODY = RigidBody(STANDARD)
DT = CONTROL_PERIOD
MOTIONS = {
    "standing": (0, 0, 0),
    "walking": (0.6, 0, 0),
    "running": (1.6, 0, 0),
    "backward": (-0.8, 0, 0),
    "sideways": (0, -0.5, 0),
    "turning": (0, 0, 1.0),
    "everything": (1.4, 0.5, -1.0),
}


@pytest.fixture(scope="module", params=MOTIONS)
def stride(request):
    command = np.array(MOTIONS[request.param], dtype=float)
    return StrideSolver(BODY, *gait_for(command)).solve(command)


def unscaled(snapshot):
    features = Features(DYNAMICS)
    return (features(snapshot) * features.scales).numpy()


@pytest.mark.parametrize("build", [STANDARD, build_of(4), build_of(6), build_of(18, "dex3")])
def test_the_rigid_body_is_mujocos_robot(build):
    model, body = training_spec(build).compile(), RigidBody(build)
    data = mujoco.MjData(model)
    data.qpos[7:], data.qvel[3:6] = build.pose, [0.3, -0.5, 0.7]
    mujoco.mj_forward(model, data)
    mujoco.mj_subtreeVel(model, data)
    assert body.mass == pytest.approx(model.body_mass.sum())
    np.testing.assert_allclose(body.inertia @ data.qvel[3:6], data.subtree_angmom[1], atol=1e-5)


def test_a_set_has_every_slot_for_a_build_that_lacks_some():
    build = build_of(4)
    found = generate_references(Commands(forward=(0, 0), left=0, yaw=0), build)
    angles = Snapshot.from_rows(build, torch.tensor(found.frames).T).joint_pos
    np.testing.assert_allclose(angles[12:, 0], build.to_slots(build.pose)[12:], atol=1e-6)


def test_forces_accelerate_the_centre_of_mass(stride):
    weight = np.array([0, 0, -BODY.mass * GRAVITY])[:, None]
    np.testing.assert_allclose(
        BODY.mass * np.diff(stride.velocity) / DT, weight + stride.force.sum(0), atol=1e-3
    )
    mean_velocity = (stride.velocity[:, 1:] + stride.velocity[:, :-1]) / 2
    np.testing.assert_allclose(np.diff(stride.position) / DT, mean_velocity, atol=1e-5)


def test_moments_change_the_angular_momentum(stride):
    middle = (stride.position[:, 1:] + stride.position[:, :-1]) / 2
    moments = np.cross(stride.contact_point - middle, stride.force, axis=1).sum(0)
    np.testing.assert_allclose(np.diff(stride.momentum) / DT, moments, atol=1e-4)


def test_forces_stay_in_the_friction_cones_and_under_the_soles(stride):
    assert (stride.force[:, 2] >= 0).all()
    sideways = np.linalg.norm(stride.force[:, :2], axis=1)
    assert (sideways <= FRICTION * stride.force[:, 2] + 1e-3).all()
    assert np.abs(stride.contact_point[:, 2]).max() < 1e-12
    left = stride.contact_point[0][:, stride.force[0, 2] > 0]
    assert np.linalg.norm(left - left[:, :1], axis=0).max() <= 2 * np.hypot(*BODY.half_sole) + 1e-6


def test_a_stride_follows_its_command_and_has_the_right_contacts(stride):
    features = unscaled(
        stride_snapshot(STANDARD, stride, Legs(STANDARD, BODY).follow(stride), BODY.mass)
    )
    assert len(features) == 22
    np.testing.assert_allclose(features[-3:].mean(1), 0, atol=0.01)
    feet_down = features[14:16].sum(0)
    assert feet_down.min() == (
        2 if not stride.command.any() else 0 if stride.command[0] > 1.1 else 1
    )


def test_mujoco_finds_the_posed_robot_on_the_strides_centre_of_mass_and_footholds(stride):
    poses, model = Legs(STANDARD, BODY).follow(stride), training_spec(STANDARD).compile()
    data, soles, centres = mujoco.MjData(model), [], []
    spheres = np.array([[model.geom(name).id for name in foot] for foot in SOLE_GEOMS])
    for pose in np.concatenate([poses["base_pos"], poses["base_quat"], poses["joint_pos"]]).T:
        data.qpos[:] = pose
        mujoco.mj_forward(model, data)
        soles.append(data.geom_xpos[spheres].mean(1) - [0, 0, model.geom_size[spheres[0, 0], 0]])
        centres.append(data.subtree_com[1].copy())
    assert (np.abs(centres - stride.position.T).max(0) < [0.003, 0.003, 0.05]).all()
    soles, loaded = np.moveaxis(soles, 0, -1), stride.force[:, 2] > 0
    for side in range(2):
        standing = soles[side][:, :-1][:, loaded[side]]
        assert np.abs(standing[2]).max() < 0.002
        reach = np.linalg.norm(standing - stride.contact_point[side][:, loaded[side]], axis=0)
        assert reach.max() < np.hypot(*BODY.half_sole) + 0.002
        assert np.abs(np.diff(soles[side]))[:, loaded[side]].max() < 0.001
        assert soles[side, 2].max() == pytest.approx(LIFT * stride.command.any(), abs=0.003)
    angles = poses["joint_pos"].T
    assert (angles > STANDARD.lower).all() and (angles < STANDARD.upper).all()
    np.testing.assert_allclose(angles[0], angles[-1], atol=0.03)
    assert np.abs(np.diff(angles, axis=0)).max() / DT < 20


def test_the_grid_spans_the_commands():
    grid = command_grid(Commands())
    np.testing.assert_allclose(np.stack([grid.min(0), grid.max(0)], 1), Commands().ranges)
    assert (~grid.any(1)).sum() == 1
    assert len(command_grid(Commands(forward=(0, 0), left=0, yaw=0))) == 1


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_rollouts_features_hold_pinocchios_momentum_in_the_heading_frame(engine):
    plain = {"variants": [5], "mass_scale": (1, 1), "torso_mass": (0, 0), "hand_mass": (0, 0)}
    config = TrainConfig(environments=12, engine=engine, robots=plain | {"torso_shift": 0})
    task, rng = Trainer(config, None).task, np.random.default_rng(0)
    table = task.engine.table
    angles = rng.uniform(-1, 1, (12, 3)) * [0.5, 0.5, np.pi]
    turns = [pin.rpy.rpyToMatrix(angle) for angle in angles]
    table.base_quat.copy_(
        torch.tensor(np.array([pin.Quaternion(t).coeffs() for t in turns])).T.roll(1, 0)
    )
    for field in table.joint_vel, table.base_ang_vel, table.base_vel:
        field.copy_(torch.tensor(rng.normal(size=field.shape)))
    before = table.results.clone()
    task.engine.simulate(1)
    table.results[:71] = before[:71]  # Outputs describe the state before the step.
    task.motion.observe(torch.zeros(3, 12), torch.zeros(23, 12), table.momentum)

    model = pin.buildModelFromUrdf(str(STANDARD.urdf_file), pin.JointModelFreeFlyer())
    data = model.createData()
    for i, turn in enumerate(turns):
        q = np.r_[0, 0, 0, pin.Quaternion(turn).coeffs(), table.joint_pos[:, i]]
        v = np.r_[
            turn.T @ table.base_vel[:, i].numpy(), table.base_ang_vel[:, i], table.joint_vel[:, i]
        ]
        momentum = pin.computeCentroidalMomentum(model, data, q, v)
        unturn = pin.rpy.rpyToMatrix(0, 0, angles[i, 2]).T
        expected = np.r_[unturn @ momentum.linear / BODY.mass, unturn @ momentum.angular]
        np.testing.assert_allclose(unscaled(task.motion.snapshot)[:6, i], expected, atol=1e-4)


def test_a_set_survives_its_file(references, tmp_path):
    references.save(tmp_path / "my references")
    loaded = ReferenceSet.load(tmp_path / "my references", STANDARD)
    np.testing.assert_array_equal(loaded.frames, references.frames)
    np.testing.assert_array_equal(loaded.lengths, references.lengths)


def test_bad_sets_are_refused_by_cause(references, tmp_path, monkeypatch):
    path = tmp_path / "references.npz"
    references.save(path)
    with pytest.raises(AdpError, match=r"covers forward commands from -0\.2 to 0\.4"):
        references.check_covers(Commands().ranges, path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(AdpError, match=r"references\.npz is not a usable"):
        ReferenceSet.load(path, STANDARD)
    replace(references, frames=references.frames * np.nan).save(path)
    with pytest.raises(AdpError, match="non-finite"):
        ReferenceSet.load(path, STANDARD)
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", 4)
        references.save(path)
    with pytest.raises(AdpError, match="format is 4, not 2 or 3"):
        ReferenceSet.load(path, STANDARD)


def test_references_are_the_same_from_two_processes(references, narrow_commands, monkeypatch):
    monkeypatch.setattr(solving, "_LEAST_STRIDES", 1)
    pooled = generate_references(narrow_commands, references.build, workers=2)
    np.testing.assert_array_equal(pooled.lengths, references.lengths)
    np.testing.assert_array_equal(pooled.frames, references.frames)


def test_the_cache_serves_only_the_same_commands_and_robot(references, tmp_path, monkeypatch):
    solved = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(generate, "generate_references", lambda *a: solved.append(a) or references)
    build = references.build
    for commands in Commands(), Commands(standing_share=0.5):
        np.testing.assert_array_equal(references_for(commands, build).frames, references.frames)
    assert len(solved) == 1
    (kept,) = (tmp_path / "adp").iterdir()
    kept.write_bytes(kept.read_bytes()[:500])
    references_for(Commands(), build)
    references_for(Commands(yaw=0.5), build)
    references_for(Commands(), build_of(5, "dex3"))
    references_for(Commands(), build_of(4))
    assert len(solved) == 5


def test_a_set_is_plotted_and_filmed(references, tmp_path, capsys):
    references.save(tmp_path / "set.npz")
    shown = ["reference", f"prior.references={tmp_path / 'set.npz'}"]
    assert main([*shown, "--plot", str(tmp_path / "set.png")]) == 0
    assert main([*shown, "--clips", "999"]) == 2
    assert "by numbers from 0 to" in capsys.readouterr().err
    ReferenceSet(STANDARD, np.array([3]), references.frames[:3], True).save(tmp_path / "set.npz")
    assert main([*shown, "--video", str(tmp_path / "set.gif")]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"set.npz", "set.png", "set.gif"}
