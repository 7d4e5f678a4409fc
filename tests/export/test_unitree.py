"""Small networks in the layouts of Unitree's repositories, against a plain NumPy controller."""

import mujoco
import numpy as np
import onnx
import pytest
import yaml
from onnx import helper, numpy_helper

from adp_cli.main import main
from adp_core import g1
from adp_core.errors import AdpError
from adp_core.policy import Policy
from adp_core.slots import SLOT_NAMES
from adp_export.from_onnx import import_policy

SHUFFLED = np.random.default_rng(0).permutation(29).tolist()
SLOTS_23 = g1.BUILDS[4].slots.tolist()
PHASE_METADATA = "base_ang_vel,projected_gravity,command,phase,joint_pos,joint_vel,actions"


def deployment(slots, history=1, phase=False, gain_order=range(29)):
    n, pose = len(slots), g1.STANDARD.pose[slots]
    widths = {"base_ang_vel": 3, "projected_gravity": 3, "velocity_commands": 3}
    widths |= {"gait_phase": 2} if phase else {}
    widths |= {"joint_pos_rel": n, "joint_vel_rel": n, "last_action": n}
    terms = {
        name: {
            "params": {"period": 0.6} if name == "gait_phase" else {},
            "clip": [-1, 1] if name == "joint_vel_rel" else None,
            "scale": np.linspace(0.2, 1, width).tolist(),
            "history_length": history,
        }
        for name, width in widths.items()
    }
    action = {"clip": None, "scale": np.linspace(0.1, 0.5, n).tolist(), "offset": pose.tolist()}
    ranges = {"lin_vel_x": [-0.5, 1], "lin_vel_y": [-0.3, 0.3], "ang_vel_z": [-0.2, 0.2]}
    return {
        "joint_ids_map": slots,
        "step_dt": 0.02,
        "stiffness": g1.STANDARD.stiffness[gain_order].tolist(),
        "damping": g1.STANDARD.damping[gain_order].tolist(),
        "default_joint_pos": pose.tolist(),
        "commands": {"base_velocity": {"ranges": ranges | {"heading": None}}},
        "actions": {"JointPositionAction": action | {"joint_ids": slice(None)}},
        "observations": terms,
    }


def terms_of(config):
    return {name: term for name, term in config["observations"].items() if isinstance(term, dict)}


def repository(folder, config, metadata=None, external=False):
    """Writes one linear layer and its deploy.yaml. Returns the network's path and weights."""
    width = sum(len(term["scale"]) * term["history_length"] for term in terms_of(config).values())
    joints = len(config["joint_ids_map"])
    weights = np.random.default_rng(1).normal(0, 0.03, (width, joints)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["obs", "weights"], ["actions"])],
        "network",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [1, width])],
        [helper.make_tensor_value_info("actions", onnx.TensorProto.FLOAT, [1, joints])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
    helper.set_model_props(model, metadata or {})
    for name in ("exported", "params"):
        (folder / name).mkdir()
    path = folder / "exported" / "policy.onnx"
    onnx.save(model, path, save_as_external_data=external, location="policy.onnx.data")
    (folder / "params" / "deploy.yaml").write_text(yaml.dump(config, sort_keys=False))
    return path, weights


def mjlab_metadata(config):
    values = {
        "joint_names": [SLOT_NAMES[slot] for slot in config["joint_ids_map"]],
        "joint_stiffness": [1.0],
        "joint_damping": [0.0],
        "default_joint_pos": config["default_joint_pos"],
        "action_scale": np.round(config["actions"]["JointPositionAction"]["scale"], 3),
    }
    listed = {key: ",".join(map(str, entries)) for key, entries in values.items()}
    return listed | {"observation_names": PHASE_METADATA}


def compare(policy, config, weights, threshold=0.0):
    slots, act = config["joint_ids_map"], config["actions"]["JointPositionAction"]
    rng, memory, action, past = (
        np.random.default_rng(2),
        policy.initial_memory(),
        0 * weights[0],
        {},
    )
    for step in range(70):
        quaternion, rotation = rng.normal(size=4), np.zeros(9)
        quaternion /= np.linalg.norm(quaternion)
        mujoco.mju_quat2Mat(rotation, quaternion)
        gyro, pos, vel = rng.normal(size=3), rng.normal(size=29), rng.normal(size=29)
        command, angle = rng.uniform(-0.1, 0.1, 3), 2 * np.pi * step * 0.02 / 0.6
        shown = np.linalg.norm(command) >= threshold
        raw = {
            "base_ang_vel": gyro,
            "projected_gravity": -rotation[6:],
            "velocity_commands": command,
            "gait_phase": shown * np.array([np.sin(angle), np.cos(angle)]),
            "joint_pos_rel": pos[slots] - config["default_joint_pos"],
            "joint_vel_rel": vel[slots].clip(-1, 1),
            "last_action": action,
        }
        for name, term in terms_of(config).items():
            newest = raw[name] * term["scale"]
            past[name] = [*past.get(name, [newest] * term["history_length"])[1:], newest]
        gym = config["observations"].get("use_gym_history")
        groups = zip(*past.values(), strict=True) if gym else past.values()
        action = np.concatenate([part for group in groups for part in group]) @ weights
        expected = np.zeros(29)
        expected[slots] = action * act["scale"] + act["offset"]
        if act["clip"]:
            expected[slots] = expected[slots].clip(*np.transpose(act["clip"]))
        target, memory = policy.step(quaternion, gyro, pos, vel, command, memory)
        assert target == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("gym", [False, True])
def test_histories_a_joint_map_and_gains_in_motor_order(tmp_path, gym):
    config = deployment(SHUFFLED, history=5, phase=True)
    config["observations"]["use_gym_history"] = gym
    config["actions"]["JointPositionAction"] |= {"clip": [[-0.3, 0.4] for _ in range(29)]}
    config["actions"]["JointPositionAction"]["offset"][3] += 0.1
    source, weights = repository(tmp_path, config)
    assert "!!python/object/apply" in (tmp_path / "params" / "deploy.yaml").read_text()
    policy = import_policy(source, tmp_path / "out.onnx")
    compare(policy, config, weights)
    assert policy.stiffness.tolist() == g1.STANDARD.stiffness.tolist()
    assert policy.default_pose.tolist() == g1.STANDARD.pose.tolist()
    assert policy.command_ranges.tolist() == [[-0.5, 1], [-0.3, 0.3], [-0.2, 0.2]]


@pytest.mark.parametrize("gain_order", [SLOTS_23, range(29)])
def test_23_joints_with_weights_in_a_second_file(tmp_path, gain_order):
    config = deployment(SLOTS_23, gain_order=gain_order)
    source, weights = repository(tmp_path, config, external=True)
    import_policy(source, tmp_path / "out.onnx")
    source.with_name("policy.onnx.data").unlink()
    policy = Policy.load(tmp_path / "out.onnx")
    compare(policy, config, weights)
    assert policy.variants == (4,)
    assert policy.stiffness[SLOTS_23].tolist() == g1.BUILDS[4].stiffness.tolist()


def test_mjlabs_phase_is_hidden_at_rest_and_the_yaml_comes_before_the_metadata(tmp_path):
    config = deployment(list(range(29)), phase=True)
    source, weights = repository(tmp_path, config, mjlab_metadata(config))
    compare(import_policy(source, tmp_path / "out.onnx"), config, weights, threshold=0.1)


def test_a_yaml_for_another_network_is_refused_unless_it_is_named(tmp_path, capsys):
    config = deployment(list(range(29)), phase=True)
    source, _ = repository(tmp_path, config, mjlab_metadata(config) | {"action_scale": "0.25"})
    command = ["import", str(source), str(tmp_path / "out.onnx")]
    assert main(command) == 2
    assert "differ in the action scale" in capsys.readouterr().err
    named = (tmp_path / "params" / "deploy.yaml").rename(tmp_path / "mine.yaml")
    assert main(["import", str(source), str(named), "--deploy", str(named), "--force"]) == 2
    assert main([*command, "--deploy", str(named)]) == 0


def test_a_python_tag_is_never_run(tmp_path):
    source, _ = repository(tmp_path, deployment(SHUFFLED))
    with (tmp_path / "params" / "deploy.yaml").open("a") as file:
        file.write(f"extra: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']\n")
    import_policy(source, tmp_path / "out.onnx")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stiffness": [1.0] * 29, "damping": [0.0] * 29}, "stiffness 1 and damping 0"),
        ({"stiffness": g1.STANDARD.stiffness[SHUFFLED].tolist()}, "wrong order"),
        ({"step_dt": 0.01}, "50 Hz"),
        ({"step_dt": "fast"}, r"deploy.yaml:\d+: step_dt"),
        ({"joint_ids_map": list(range(23))}, "those of no G1"),
        ({"default_joint_pos": [0.0]}, "1 entries for 29 joints"),
        ({"actions": {"JointVelocityAction": {}}}, "JointVelocityAction"),
        ({"actions": {"JointPositionAction": {"joint_ids": [0, 1]}}}, "joint_ids of its own"),
        ({"observations": {"motion_command": {"params": {}}}}, "observes motion_command"),
        ({"observations": {"gait_phase": {"params": {}}}}, "needs a period"),
        ({"observations": {}}, "no observations"),
    ],
)
def test_a_bad_yaml_is_refused_with_the_cause(tmp_path, changes, message):
    source, _ = repository(tmp_path, deployment(SHUFFLED))
    text = yaml.dump(deployment(SHUFFLED) | changes, sort_keys=False)
    (tmp_path / "params" / "deploy.yaml").write_text(text)
    with pytest.raises(AdpError, match=message):
        import_policy(source, tmp_path / "out.onnx")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("../params/deploy.yaml", "not a file of the same folder"),
        ("link", "not a file of the same folder"),
        ("other.data", "missing"),
        ("short", "too short"),
    ],
)
def test_weights_come_from_the_same_folder_and_whole(tmp_path, location, message):
    source, _ = repository(tmp_path, deployment(SHUFFLED), external=True)
    source.with_name("link").symlink_to(tmp_path / "params" / "deploy.yaml")
    source.with_name("short").write_text("version 1")
    model = onnx.load(source, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    source.write_bytes(model.SerializeToString())
    with pytest.raises(AdpError, match=message):
        import_policy(source, tmp_path / "out.onnx")
