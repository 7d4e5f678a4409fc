"""Whole runs through the command line: reference, train, resume, export."""

import json
import lzma
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pinocchio as pin
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adp_cli.main import main
from adp_core.errors import AdpError
from adp_core.g1 import BUILDS, STANDARD
from adp_core.policy import SHIPPED_POLICIES, Policy
from adp_core.settings import load_settings
from adp_training.checkpoint import FILE_NAME, Checkpoint
from adp_training.config import TrainConfig
from adp_training.features import FEATURES
from adp_training.publish import PolicyModule
from adp_training.references.store import ReferenceSet
from adp_training.task import rewards
from adp_training.trainer import Trainer
from adp_training.transfer import native_success

TINY = "environments=16 threads=1 ppo.rollout=4 ppo.minibatches=2 prior.batch=16 "
TINY = (TINY + "commands.forward=[0,0.2] commands.left=0 commands.yaw=0").split()


def train(folder, *settings):
    return main(["train", *TINY, "--run", str(folder), *settings])


def weights(folder):
    return Checkpoint.load(folder).state["ppo"]["weights"]["actor.network.weights"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a run")
    references = folder / "strides.npz"
    assert main(["reference", "-o", str(references), *TINY]) == 0
    assert train(folder, "steps=640", f"prior.references={references}") == 0
    assert main(["export", str(folder)]) == 0
    return folder


def test_a_tiny_run_goes_from_reference_to_export(run):
    policy = Policy.load(run / "policy.onnx")
    assert policy.provenance["steps"] == 640
    assert policy.provenance["config"]["prior"]["kind"] == "adp"
    assert policy.command_ranges.tolist() == [[0, 0.2], [0, 0], [0, 0]]
    assert str(run).encode() not in policy.data
    curves = EventAccumulator(str(run)).Reload()
    assert 0 < curves.Scalars("prior/reward")[-1].value <= 1


def test_onnx_matches_torch_and_ignores_yaw_and_the_quaternions_sign(run):
    policy, actor = Policy.load(run / "policy.onnx"), PolicyModule.of(Checkpoint.load(run))
    rng, memory = np.random.default_rng(0), policy.initial_memory()

    def quaternion(roll, pitch, yaw):
        return np.roll(pin.Quaternion(pin.rpy.rpyToMatrix(roll, pitch, yaw)).coeffs(), 1)

    for _ in range(50):
        tilt, pose = rng.uniform(-0.6, 0.6, 2), STANDARD.pose + rng.normal(0, 0.3, 29)
        rest = rng.normal(size=3), pose, rng.normal(0, 4, 29), rng.uniform(-1, 1, 3), memory
        target, memory = policy.step(quaternion(*tilt, 0), *rest)
        inputs = [
            torch.tensor(x, dtype=torch.float32).view(1, -1) for x in (quaternion(*tilt, 0), *rest)
        ]
        for got, expected in zip((target, memory), actor(*inputs), strict=True):
            np.testing.assert_allclose(got.ravel(), expected.detach()[0], atol=1e-5)
        turned = -quaternion(*tilt, rng.uniform(-np.pi, np.pi))
        np.testing.assert_allclose(policy.step(turned, *rest)[0], target, atol=1e-5)


def assert_sends_the_targets_of_training(folder):
    checkpoint, policy = Checkpoint.load(folder), Policy.load(folder / "policy.onnx")
    exact = dict.fromkeys(["attitude_bias", "gyro_bias", "encoder_offset", "slope"], 0)
    exact |= dict.fromkeys(["sensor_noise", "sensor_delay"], (0, 0))
    robots = checkpoint.config.robots.model_copy(update=exact)
    trainer = Trainer(checkpoint.config.model_copy(update={"robots": robots}), None)
    trainer.ppo.load_state_dict(checkpoint.state["ppo"]["weights"])
    task, actor, slots = trainer.task, trainer.ppo.actor, robots.build.to_slots
    table, memory = task.engine.table, policy.initial_memory()
    for _ in range(15):
        sensed = table.base_quat, table.base_ang_vel, table.joint_pos, table.joint_vel
        quaternion, gyro, angles, speeds = (field[:, 0].numpy() for field in sensed)
        command = task.commands.command[:, 0].numpy()
        target, memory = policy.step(
            quaternion, gyro, slots(angles), slots(speeds), command, memory
        )
        task.step(actor.network(task.inputs.T).detach().T[: actor.size])
        np.testing.assert_allclose(slots(table.targets[0, :, 0].numpy()), target, atol=1e-5)
    return policy


def test_the_policy_file_sends_the_targets_that_training_sent(run):
    assert_sends_the_targets_of_training(run)


@pytest.mark.parametrize(
    ("variants", "hands", "absent"),
    [([4, 10], "rubber", [13, 14, 20, 21, 27, 28]), ([18, 5], "dex3", [])],
)
def test_other_builds_train_and_export(tmp_path, variants, hands, absent):
    robots = f"robots.variants={variants}", f"robots.hands={hands}", "second_prior.kind=amp"
    assert train(tmp_path, "steps=128", *robots) == main(["export", str(tmp_path)]) == 0
    policy = assert_sends_the_targets_of_training(tmp_path)
    assert list(policy.variants) == variants
    assert np.flatnonzero(policy.stiffness == 0).tolist() == absent


def test_the_manuals_new_observation_and_new_reward_reach_the_policy_file(tmp_path, pytestconfig):
    """Each of the page's examples is added, as the page says, to a copy of the package."""
    root, package = pytestconfig.rootpath, tmp_path / "adp_training"
    shutil.copytree(root / "training" / "adp_training", package)
    page = (root / "docs" / "task.md").read_text().partition("## Adding an observation")[2]
    for name, code in re.findall(r"```python\n# adp_training/(\S+\.py)\n(.*?)```", page, re.S):
        (package / name).write_text((package / name).read_text() + "\n\n" + code)
    (weight,) = re.findall(r"`(\w+: Number = .*?)`", page)
    config, last = package / "config.py", "    feet_close: Number"
    config.write_text(config.read_text().replace(last, f"    {weight}\n{last}"))
    (tmp_path / "recipe.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    script = (
        "import sys; from adp_cli.main import main; "
        "sys.exit(main(['train', '--config', 'recipe.yaml', *sys.argv[1:]]) or main(['export']))"
    )
    words = *TINY, "steps=128", "prior.kind=none"
    subprocess.run([sys.executable, "-c", script, *words], cwd=tmp_path, check=True)

    run = tmp_path / "runs" / "default"
    assert EventAccumulator(str(run)).Reload().Scalars("reward/arm_speed")[-1].value < 0
    policy = Policy.load(run / "policy.onnx")
    assert policy.provenance["config"]["task"]["actor_observations"]["wrist_roll"]

    def targets(wrist):
        angles = STANDARD.pose.copy()
        angles[STANDARD.joints_of("wrist_roll")] = wrist
        sensed = np.eye(4)[0], np.zeros(3), angles, np.zeros(29), np.zeros(3)
        return policy.step(*sensed, policy.initial_memory())[0]

    assert np.abs(targets(1.0) - targets(0.0)).max() > 1e-3
    with pytest.raises(AdpError, match="cannot be used here: 'wrist_roll' is none of"):
        Checkpoint.load(run)


@pytest.mark.parametrize("waist", ["free", "locked"])
def test_a_stored_checkpoint_exports_the_same_policy_and_resumes(waist, tmp_path, pytestconfig):
    samples = pytestconfig.rootpath / "tests" / "samples"
    packed = (samples / f"checkpoint_{waist}_waist.pt.xz").read_bytes()
    (tmp_path / FILE_NAME).write_bytes(lzma.decompress(packed))
    shutil.copy(samples / "references.npz", tmp_path)
    assert main(["export", str(tmp_path)]) == 0
    policy = Policy.load(tmp_path / "policy.onnx")
    sensed = [1, 0.1, 0.05, 0], [0.2] * 3, np.linspace(-0.3, 0.3, 29), np.linspace(2, -2, 29)
    memory = policy.initial_memory()
    for _ in range(3):
        target, memory = policy.step(*map(np.array, sensed), np.array([0.2, 0, 0]), memory)
    expected = json.loads((samples / "checkpoint_targets.json").read_text())[waist]
    np.testing.assert_allclose(target, expected, atol=1e-5)

    stored = Checkpoint.load(tmp_path)
    references = ReferenceSet.load(tmp_path / "references.npz", stored.config.robots.build)
    assert references.frames.shape == (72, 95)
    trainer = Trainer(stored.config, references)
    trainer.restore(stored.state)
    restored = trainer.state()
    restored["levels"] = restored["levels"][: len(stored.state["levels"])]  # Later kinds follow.
    torch.testing.assert_close(restored, stored.state, rtol=0, atol=0)
    (tmp_path / "recipe.yaml").write_text(stored.config.as_yaml())
    assert train(tmp_path, "--config", str(tmp_path / "recipe.yaml"), "steps=192") == 0
    assert Checkpoint.load(tmp_path).state["steps"] == 192


@pytest.mark.parametrize("learner", ["ppo", "prior"])
def test_a_run_that_diverges_says_so_and_saves_nothing(tmp_path, capsys, monkeypatch, learner):
    if learner == "ppo":
        monkeypatch.setattr(rewards, "alive", lambda m: m.calm * np.nan)
    else:
        monkeypatch.setitem(FEATURES, "command", (lambda s: s.command * np.nan, [1.0] * 3))
    assert train(tmp_path, "steps=64") == 2
    assert f"diverged: the weights of `{learner}`" in capsys.readouterr().err
    assert not (tmp_path / FILE_NAME).exists()


def test_references_never_replace_another_file(tmp_path, capsys):
    path = tmp_path / "references.npz"
    np.savez(path, mine=[1])
    before, command = path.read_bytes(), ["reference", "-o", str(path), *TINY]
    assert main(command) == train(tmp_path) == 2
    assert "is not a reference set" in capsys.readouterr().err
    assert path.read_bytes() == before
    assert main([*command, "--force"]) == main(command) == 0


@pytest.mark.parametrize(
    "setting", ["engine=mujoco", "prior.kind=none", "prior.kind=pointwise", "second_prior.kind=amp"]
)
def test_other_recipes_train(tmp_path, setting):
    assert train(tmp_path, "steps=128", setting) == 0
    assert weights(tmp_path).isfinite().all()
    saved = Checkpoint.load(tmp_path)
    assert saved.state.keys() & {"prior", "second_prior"} == saved.config.priors.keys()


def test_a_seed_decides_a_run(tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        train(tmp_path / name, "steps=192", f"seed={seed}")
    assert torch.equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert not torch.equal(weights(tmp_path / "a"), weights(tmp_path / "c"))


def test_restoring_brings_back_all_that_was_learned(run, references):
    checkpoint = Checkpoint.load(run)
    trainer = Trainer(checkpoint.config, references)
    trainer.restore(checkpoint.state)
    torch.testing.assert_close(trainer.state(), Checkpoint.load(run).state, rtol=0, atol=0)
    assert trainer.ppo.optimisers[0].param_groups[0]["lr"] is trainer.ppo.actor_rate


def test_a_killed_run_resumes_from_its_last_whole_checkpoint(tmp_path, capsys):
    command = [sys.executable, "-m", "adp_cli", "train", "--run", tmp_path, *TINY, "steps=1e9"]
    with subprocess.Popen(command) as process:
        try:
            while not (tmp_path / FILE_NAME).exists():
                assert process.poll() is None
                time.sleep(0.1)
            assert train(tmp_path) == 2
            assert "another `adp train` is running" in capsys.readouterr().err
        finally:
            process.send_signal(signal.SIGKILL)
    (tmp_path / f"{FILE_NAME}.partial").write_bytes(b"cut short")
    before = Checkpoint.load(tmp_path).state
    assert train(tmp_path, f"steps={before['steps'] + 64}") == 0
    after = Checkpoint.load(tmp_path).state
    assert after["steps"] == before["steps"] + 64
    updates = [state["ppo"]["optimisers"][0][0]["step"] for state in (before, after)]
    assert updates[1] == updates[0] + 2 * TrainConfig().ppo.epochs


def test_a_run_keeps_its_pacing_when_the_defaults_have_moved_on(tmp_path, capsys):
    earlier = "ppo.clip=0.2", "ppo.target_kl=0.025", "pushes.pace=10", "prior.learning_rate=3e-4"
    assert train(tmp_path, "steps=64", *earlier) == 0
    assert train(tmp_path, "steps=192", "environments=32") == 0
    config = Checkpoint.load(tmp_path).config
    assert (config.ppo.clip, config.pushes.pace, config.environments) == (0.2, 10, 32)
    assert train(tmp_path, "steps=256", "ppo.clip=0.3") == 2
    assert "ppo.clip is 0.2, not 0.3" in capsys.readouterr().err


def test_a_run_is_never_continued_or_overwritten_with_other_settings(run, capsys):
    before = (run / FILE_NAME).read_bytes()
    assert train(run, "steps=1000", "seed=3") == 2
    assert "seed is 0, not 3" in capsys.readouterr().err
    assert train(run, "--config", "paper") == 2
    message = capsys.readouterr().err
    assert message.count(", not ") == 5 and " more). " in message
    assert (run / FILE_NAME).read_bytes() == before


def test_bad_checkpoints_are_refused_and_run_no_code(run, tmp_path, capsys):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"version": 2, "config": Payload()}, tmp_path / "code.pt")
    (tmp_path / "cut.pt").write_bytes((run / FILE_NAME).read_bytes()[:9000])
    (tmp_path / "text.pt").write_text("hello")
    for name in "code.pt", "cut.pt", "text.pt", "missing.pt":
        assert main(["export", str(tmp_path / name)]) == 2
        assert name in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("ppo.epoch=3", "Did you mean 'epochs'"),
        ("robots.variants=[5,6]", "5 and 6 have different joints"),
        ("robots.variants=[3]", "(mode_machine) 3 is none of"),
        ("robots={variants: [4], hands: dex3}", "need the seven-joint arm"),
        ("ppo.learning_rate=1e6", "less than or equal to 1"),
        ("rewards.alive=1e300", "less than or equal to"),
        ("task.actor_observations.giro=true", "none of gyro, projected_gravity,"),
        ("task.terminations.fall=1", "none of tilt, height, contact"),
        ("task.gates.postur=0", "none of alive, fall,"),
        ("robots.floor_friction=[1,0.5]", "lower bound comes first"),
        ("robots.delay=[0,0.1]", "0.04 s at most"),
        ("ppo.minibatches=7", "must divide"),
        ("prior.kind=apd", "none of adp, amp, constant, pointwise, none"),
        ("prior.features=[momentun]", "none of com_velocity, momentum,"),
        ("prior.weight=.nan", "finite"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, capsys, setting, message):
    assert train(tmp_path / "run", setting) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_printed_config_reads_back_and_the_shipped_policy_came_from_it(tmp_path, capsys):
    assert main(["train", "--config", "shipped", "--print-config"]) == 0
    (tmp_path / "all.yaml").write_text(capsys.readouterr().out)
    config = load_settings(TrainConfig, tmp_path / "all.yaml")
    trained = TrainConfig(**Policy.load().provenance["config"])
    assert trained.prior.kind == "adp"
    unrelated = {"threads": True, "prior": {"references"}}
    assert config.model_dump(exclude=unrelated) == trained.model_dump(exclude=unrelated)


def test_every_build_has_one_shipped_policy_and_the_others_came_from_the_standard_one():
    standard, *others = map(Policy.load, SHIPPED_POLICIES)
    assert sorted(v for policy in (standard, *others) for v in policy.variants) == sorted(BUILDS)
    assert {policy.provenance["config"]["init"]["sha256"] for policy in others} == {standard.sha256}
    assert not any("dirty" in policy.provenance["commit"] for policy in (standard, *others))


def test_conditions_widen_the_randomisation(tmp_path, capsys):
    path = tmp_path / "lab.yaml"
    path.write_text("variant: 18\ndelay: 0.04\njoint_strength: {left_knee_joint: 0.5}")
    assert train(tmp_path, "--conditions", str(path), "steps=64", "prior.kind=none") == 0
    config = Checkpoint.load(tmp_path).config
    assert (config.robots.variants, config.robots.delay) == ((5, 11, 13, 15, 18), (0, 0.04))
    knees = Trainer(config, None).task.engine.table.driving_torque[[3, 9]]
    assert 0.5 <= (knees[0] / knees[1]).min() < 0.7
    path.write_text("delay: 0.05\nsensor_delay: 0.02")
    assert train(tmp_path, "--conditions", str(path)) == 2
    assert (
        "cannot cover these conditions: their delays add up to over 0.06 s"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("conditions", "status", "text"),
    [
        ("variant: 6", 2, "5 and 6 have different joints"),
        ("delay: 0.055", 0, "sensor_delay:\n  - 0.0\n  - 0.015"),
        ("joint_damping: {waist_roll_joint: 0.5}", 0, "waist_roll_joint: 0.5"),
        ("floor: tiles", 2, "its floors are flat"),
        ("hands: dex3", 2, "robots.hands=dex3"),
        ("joint_strength: {left_knee_joint: 0.9}", 0, "left_knee_joint: 0.6"),
        ("joint_strength: {left_knee_joint: 0.4}", 0, "left_knee_joint: 0.4"),
        ("joint_strength: {left_knee_joint: 1.2}", 2, "cannot span 0.6 to 1.2"),
    ],
)
def test_conditions_never_narrow_a_range(tmp_path, capsys, conditions, status, text):
    (tmp_path / "lab.yaml").write_text(conditions)
    words = "--conditions", str(tmp_path / "lab.yaml"), "--print-config"
    assert train(tmp_path, "robots.joint_strength.left_knee_joint=0.6", *words) == status
    assert text in "".join(capsys.readouterr())


def test_speed_compares_both_engines_on_walking_robots(capsys):
    settings = ["environments=12", "threads=1", "prior.kind=none", "commands.standing_share=0"]
    assert main(["speed", "--json", "--rounds", "1", *settings]) == 0
    result = json.loads(capsys.readouterr().out)
    for name in "physics", "training":
        assert result[f"{name}_ratio"] == pytest.approx(
            result["native"][name] / result["mujoco"][name]
        )
    assert min(result[engine]["mean_speed"] for engine in ("native", "mujoco")) > 0.2


def test_the_native_engine_tells_a_push_that_is_survived_from_one_that_is_not():
    assert [native_success(Policy.load(), dv, trials=2, seed=0) for dv in (2, 15)] == [1, 0]
