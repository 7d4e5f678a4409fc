"""The engines against Pinocchio, MuJoCo and the laws of mechanics."""

import platform
import subprocess
import sys

import mujoco
import numpy as np
import pinocchio as pin
import pytest
import torch

from adp_core.constants import CONTROL_PERIOD, GRAVITY
from adp_core.errors import AdpError
from adp_core.g1 import STANDARD, build_of
from adp_core.motors import TorqueEnvelope
from adp_sim.model import body_id
from adp_training.engines.base import PHYSICS_STEPS, TIMESTEP, training_spec
from adp_training.engines.mujoco_batch import MujocoEngine
from adp_training.engines.native import NativeEngine

WEIGHT = STANDARD.mass * GRAVITY
POSE = torch.tensor(STANDARD.pose)[:, None]
BUILDS = {
    "widest": (torch.float32, []),
    "avx2": (torch.float32, ["-march=haswell"]),
    "four lanes": (torch.float32, ["-DADP_LANES=4"]),
    "double": (torch.float64, []),
}
ROBOTS = {
    "29 joints": STANDARD,
    "23 joints": build_of(4),
    "locked waist": build_of(14),
    "heavy, with Dex3": build_of(18, "dex3"),
}


def native(count, build="widest", robot=STANDARD):
    dtype, flags = BUILDS[build]
    if build == "avx2" and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip(f"this {platform.machine()} processor has no AVX2")
    engine = NativeEngine(robot, count, dtype == torch.float64, flags)
    assert engine.lanes == {"avx2": 8, "four lanes": 4, "double": 1}.get(build, engine.lanes)
    return engine


@pytest.fixture(params=["native", "mujoco"])
def make(request):
    return native if request.param == "native" else lambda count: MujocoEngine(STANDARD, count)


def put(field, values):
    field.copy_(torch.as_tensor(values))


def toss(table, seed, spread=0.5, robot=STANDARD):
    """Random poses and velocities, high above the floor."""
    rng, count = np.random.default_rng(seed), table.count
    quaternion = rng.normal(size=(4, count))
    put(table.base_quat, quaternion / np.linalg.norm(quaternion, axis=0))
    table.base_pos[2] = 20
    pose = robot.pose[:, None] + rng.uniform(-spread, spread, table.joint_pos.shape)
    put(table.joint_pos, pose.clip(robot.lower[:, None] + 0.06, robot.upper[:, None] - 0.06))
    put(table.joint_vel, rng.uniform(-6, 6, pose.shape))
    put(table.base_vel, rng.uniform(-2, 2, (3, count)))
    put(table.base_ang_vel, rng.uniform(-3, 3, (3, count)))
    put(table.targets, table.joint_pos + torch.tensor(rng.uniform(-0.2, 0.2, pose.shape)))


def state(table):
    position = torch.cat([table.base_pos, table.base_quat, table.joint_pos])
    velocity = torch.cat([table.base_vel, table.base_ang_vel, table.joint_vel])
    return position.double().numpy().T.copy(), velocity.double().numpy().T.copy()


def free_step(engine):
    """One step without friction or damping. Yields the robots that touched nothing."""
    table = engine.table
    for field in table.dry_friction, table.viscous_friction, table.damping:
        field.zero_()
    positions, velocities = state(table)
    engine.simulate(1)
    accelerations = (state(table)[1] - velocities) / TIMESTEP
    free = np.flatnonzero(table.self_overlap == 0)
    assert len(free) >= 10
    for i in free:
        yield i, positions[i], velocities[i], accelerations[i], table.torque[:, i].double().numpy()


def assert_close(got, expected, build):
    # Relative to the largest entry: float32 holds 1e-7, and the inertias span three decades.
    tolerance = 2e-6 if build == "double" else 3e-5
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def hold(engine, steps, targets=POSE):
    for _ in range(steps):
        engine.step(targets)


def stiffen(engine):
    engine.table.stiffness[:15] = 400
    engine.table.damping[:15] = 3
    engine.parameters_changed()


@pytest.mark.parametrize("build", BUILDS)
def test_accelerations_and_momentum_agree_with_pinocchio(build):
    model = pin.buildModelFromUrdf(str(STANDARD.urdf_file), pin.JointModelFreeFlyer())
    model.armature[6:] = STANDARD.motors.armature
    data, engine = model.createData(), native(48, build)
    toss(engine.table, seed=1)
    for i, position, velocity, acceleration, torque in free_step(engine):
        q = np.r_[position[:3], position[4:7], position[3], position[7:]]
        q[3:7] /= np.linalg.norm(q[3:7])
        turn = pin.Quaternion(q[3:7]).matrix()
        v = np.r_[turn.T @ velocity[:3], velocity[3:]]
        expected = pin.aba(model, data, q, v, np.r_[np.zeros(6), torque]).copy()
        expected[:3] = turn @ (expected[:3] + np.cross(v[3:6], v[:3]))
        assert_close(acceleration, expected, build)
        momentum = pin.computeCentroidalMomentum(model, data, q, v)
        assert_close(engine.table.momentum[:, i], momentum.angular, build)
        assert_close(engine.table.com_vel[:, i], momentum.linear / data.mass[0], build)


@pytest.mark.parametrize(
    ("build", "own", "drawn"),
    [(build, 5, 5) for build in BUILDS] + [("widest", 4, 10), ("widest", 6, 12), ("widest", 5, 18)],
)
def test_accelerations_and_momentum_agree_with_mujoco_for_altered_robots(build, own, drawn):
    """The engine of one variant is given the parameters of another."""
    robot = build_of(drawn).but(loads=build_of(own).loads)
    model, engine = training_spec(robot).compile(), native(48, build, build_of(own))
    for name, values in engine.parameters_of(robot).items():
        put(getattr(engine.table, name), values[..., None])
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    model.dof_frictionloss[:] = model.dof_damping[:] = 0
    data, table, rng = mujoco.MjData(model), engine.table, np.random.default_rng(2)
    toss(table, seed=3, robot=robot)
    table.mass *= torch.tensor(rng.uniform(0.8, 1.3, table.mass.shape))
    table.centre += torch.tensor(rng.uniform(-0.02, 0.02, table.centre.shape))
    table.gravity += torch.tensor(rng.uniform(-1, 1, table.gravity.shape))
    push = table.rows("push_force", "mass")
    put(push, rng.uniform(-300, 300, push.shape))
    for i, position, velocity, acceleration, torque in free_step(engine):
        model.body_mass[1:], model.body_ipos[1:] = table.mass[:, i], table.centre[..., i]
        model.body_sameframe[1:] = 0
        model.opt.gravity = table.gravity[:, i]
        mujoco.mj_setConst(model, data)
        data.qpos, data.qvel, data.qfrc_applied[6:] = position, velocity, torque
        data.body(body_id(model, robot, robot.torso_link)).xfrc_applied = push[:, i]
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        assert_close(acceleration, data.qacc, build)
        assert_close(table.momentum[:, i], data.subtree_angmom[1], build)


@pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)
def test_both_engines_report_the_same_of_one_state(robot):
    engines = native(32, robot=robot), MujocoEngine(robot, 32)
    for engine in engines:
        toss(engine.table, seed=4, spread=0.8, robot=robot)
        engine.table.inertia_scale.mul_(1.3)
        engine.parameters_changed()
        engine.simulate(1)
    ours, theirs = (engine.table for engine in engines)
    assert ours.self_overlap.max() > 0.01
    names = "com_pos com_vel momentum torso_up foot_pos foot_vel sole_height body_height"
    for name in [*names.split(), "self_overlap"]:
        torch.testing.assert_close(getattr(ours, name), getattr(theirs, name), atol=1e-4, rtol=0)


@pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)
def test_both_engines_crouch_alike(robot):
    engines, targets = (native(1, robot=robot), MujocoEngine(robot, 1)), robot.pose.copy()
    for kind, change in ("hip_pitch", -0.15), ("knee", 0.3), ("ankle_pitch", -0.15), ("elbow", 0.5):
        targets[robot.joints_of(kind)] += change
    means = []
    for engine in engines:
        stiffen(engine)
        table, seen = engine.table, []
        for step in range(200):
            share = min(step / 40, 1)  # A sudden crouch would lift the feet.
            engine.step(torch.tensor(robot.pose + share * (targets - robot.pose))[:, None])
            weight = table.foot_force[:, 2].sum(0, keepdim=True) / (robot.mass * GRAVITY)
            seen.append(torch.cat([weight, table.com_pos, table.joint_pos[robot.legs]]))
        means.append(torch.stack(seen[50:]).mean(0))  # The robots sway, and not in step.
    assert means[0][0] == pytest.approx(1, abs=0.01)
    torch.testing.assert_close(*means, atol=0.01, rtol=0)


def test_momentum_is_conserved_in_flight_as_well_as_mujoco_conserves_it():
    """What is lost is the first-order error of 5 ms steps, while tumbling and flailing."""
    drifts = []
    for engine in native(32), MujocoEngine(STANDARD, 32):
        table = engine.table
        toss(table, seed=5, spread=0.3)
        engine.simulate(1)
        momentum, velocity = table.momentum.clone(), table.com_vel.clone()
        hold(engine, 25)
        velocity[2] -= GRAVITY * 25 * CONTROL_PERIOD
        angular = (table.momentum - momentum).norm(dim=0).mean() / momentum.norm(dim=0).mean()
        drifts.append(np.array([(table.com_vel - velocity).norm(dim=0).mean(), angular]))
    assert (drifts[0] < 1.2 * drifts[1]).all()
    assert (drifts[0] < 0.05).all()


def test_a_standing_robots_feet_carry_its_weight(make):
    engine = make(2)
    table = engine.table
    table.mass[:, 1] *= 1.2
    stiffen(engine)
    hold(engine, 200)
    weight = table.mass.sum(0) * GRAVITY
    torch.testing.assert_close(table.foot_force[:, 2].sum(0), weight, rtol=0.005, atol=0)
    assert table.foot_force[:, 2].min() > 0.4 * WEIGHT
    assert table.sole_height.abs().max() < 0.002
    assert table.foot_vel.abs().max() < 0.005


@pytest.mark.parametrize("build", ["widest", "avx2"])
def test_feet_hold_below_the_friction_limit_and_slide_at_it(build):
    engine = native(4, build)
    table = engine.table
    stiffen(engine)
    hold(engine, 100)
    # Slopes of 0.06, straight and diagonal, on floors that grip a little more and a little less.
    put(table.friction, [0.08, 0.08, 0.04, 0.04])
    downhill = torch.tensor([[0, 0.6, 0, 0.6], [1, 0.8, 1, 0.8]])
    for share in torch.linspace(0, 1, 100).tolist() + [1] * 50:
        table.gravity[:2] = share * 0.06 * GRAVITY * downhill
        hold(engine, 1)
    speed = table.foot_vel[:, :2].norm(dim=1)
    assert speed[:, :2].max() < 0.003
    assert speed[:, 2:].min() > 0.15
    force = table.foot_force.sum(0)
    torch.testing.assert_close(
        force[:2, 2:] / force[2, 2:], -0.04 * downhill[:, 2:], atol=0.002, rtol=0
    )


@pytest.mark.parametrize("build", ["widest", "avx2"])
def test_every_lane_gives_what_one_lane_alone_gives(build):
    crowd, alone = native(37, build), native(1, build)
    scalar = NativeEngine(STANDARD, 37, flags=["-DADP_LANES=1"])
    toss(crowd.table, seed=6)
    crowd.table.base_pos[2] = 0.76
    put(crowd.table.base_quat, [[1], [0], [0], [0]])
    crowd.table.friction.copy_(torch.linspace(0.3, 1.2, 37))
    crowd.table.delay.copy_(torch.arange(37) % 7)
    start = crowd.table.data.clone()
    scalar.table.data.copy_(start)
    hold(crowd, 3)
    hold(scalar, 3)
    assert crowd.table.foot_force.max() > WEIGHT
    torch.testing.assert_close(crowd.table.joint_pos, scalar.table.joint_pos, atol=2e-4, rtol=0)
    for lane in range(37):
        alone.table.data[:] = start[:, lane, None]
        hold(alone, 3)
        assert torch.equal(alone.table.results[:, 0], crowd.table.results[:, lane])


@pytest.mark.parametrize("poison", [float("nan"), float("inf"), 1e30])
def test_a_robot_that_blows_up_is_flagged_and_spares_its_neighbours(
    make, poison, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log of its warnings here.
    engine, clean = make(5), make(5)
    engine.table.joint_vel[3, 2] = poison
    hold(engine, 1)
    hold(clean, 1)
    assert engine.table.diverged.tolist() == [0, 0, 1, 0, 0]
    assert engine.table.results.isfinite().all()
    others = [0, 1, 3, 4]
    assert torch.equal(engine.table.results[:, others], clean.table.results[:, others])


def test_torque_follows_the_motors_envelope(make):
    speeds = np.array([-25.0, -5, 5, 14, 18, 21, 25])
    engine, knee = make(len(speeds)), 3
    table = engine.table
    table.base_pos[2], table.joint_pos[knee], table.armature[knee] = 5, 1.4, 1e4
    put(table.joint_vel[knee], speeds)
    table.targets[:, knee] = 20
    engine.parameters_changed()
    engine.simulate(1)
    expected = TorqueEnvelope(STANDARD.motors).bounds(np.tile(speeds[:, None], 29))[:, 1, knee]
    np.testing.assert_allclose(expected[[0, 2, 4, 6]], [131, 111, 63.6, 0], atol=0.1)
    np.testing.assert_allclose(table.torque[knee], expected, atol=0.01)


def test_gear_friction_brakes_a_joint_as_the_vendor_says(make):
    engine, knee = make(1), 3
    table = engine.table
    table.base_pos[2], table.joint_vel[knee], table.armature[knee] = 5, 2, 50
    table.stiffness[knee] = table.damping[knee] = 0
    engine.parameters_changed()
    hold(engine, 10)
    assert 50 * (2 - table.joint_vel[knee].item()) / 0.2 == pytest.approx(2.4 + 0.24 * 2, rel=0.1)


def test_a_command_arrives_as_late_as_asked(make):
    engine, elbow = make(9), 18
    table = engine.table
    table.base_pos[2] = 5
    put(table.delay, np.arange(9))
    target, torques = POSE.clone(), []
    target[elbow] += 1
    table.armature[elbow] = 1e4
    engine.parameters_changed()
    for _ in range(3):
        engine.step(target)
        torques.append(table.torque[elbow] / table.stiffness[elbow])
    driven_steps = PHYSICS_STEPS * sum(torques)
    np.testing.assert_allclose(driven_steps, 3 * PHYSICS_STEPS - np.arange(9), atol=0.01)


def test_joints_stop_at_their_limits(make):
    engine, ankle = make(2), 5
    engine.table.base_pos[2] = 20
    targets = POSE.repeat(1, 2)
    put(targets[ankle], [STANDARD.target_range[0][ankle], STANDARD.target_range[1][ankle]])
    hold(engine, 30, targets)
    limits = [STANDARD.lower[ankle], STANDARD.upper[ankle]]
    np.testing.assert_allclose(engine.table.joint_pos[ankle], limits, atol=0.05)  # Stops are soft.


def test_legs_cannot_cross_and_arms_cannot_enter_the_body(make):
    engine = make(2)
    table = engine.table
    table.base_pos[2] = 20
    targets = POSE.repeat(1, 2)
    targets[1, 0], targets[7, 0] = -0.4, 0.4
    targets[16, 1], targets[23, 1] = -1.2, 1.2
    for _ in range(50):
        engine.step(targets)
        assert (table.foot_pos[0, 1] - table.foot_pos[1, 1]).min() > 0.03
    assert table.self_overlap.min() > 0
    assert table.self_overlap.max() < 0.01
    assert table.joint_pos[16, 1] > -0.3


@pytest.mark.parametrize("damage", ["cut", "emptied", "zeroed"])
def test_a_damaged_library_in_the_cache_is_rebuilt(damage, tmp_path, monkeypatch):
    """Another process loads it, since a crash would take this one along."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = tmp_path / "source" / "answer.cpp"
    source.parent.mkdir()
    source.write_text('extern "C" int answer() { return 42; }')
    script = (
        "import pathlib, sys; from adp_training.compiler import load_compiled; "
        "sys.exit(load_compiled(pathlib.Path(sys.argv[1]), {}, []).answer())"
    )
    command = [sys.executable, "-c", script, source]
    assert subprocess.run(command).returncode == 42
    (library,) = (tmp_path / "adp").iterdir()
    whole = library.read_bytes()
    kept = b"" if damage == "emptied" else whole[:2000]
    library.write_bytes(kept.ljust(len(whole), b"\0") if damage == "zeroed" else kept)
    assert subprocess.run(command).returncode == 42
    assert [path.stat().st_size for path in library.parent.iterdir()] == [len(whole)]


def test_without_a_compiler_the_error_offers_both_ways_out(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(AdpError, match=r"apt install g\+\+.*engine=mujoco"):
        native(1)
