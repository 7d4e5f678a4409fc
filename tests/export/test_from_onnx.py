"""Imported policies against plain NumPy versions of the code that their own projects run."""

import json

import mujoco
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from adp_cli.main import main
from adp_core import g1
from adp_core.errors import AdpError
from adp_core.slots import SLOT_NAMES
from adp_export.from_onnx import import_policy

HOLOSOMA = {
    "dof_names": json.dumps(SLOT_NAMES),
    "kp": json.dumps([40.0] * 29),
    "kd": json.dumps([2.0] * 29),
    "command_ranges": json.dumps(
        {"lin_vel_x": [-1, 1.5], "lin_vel_y": [-1, 1], "ang_vel_yaw": [-2, 2]}
    ),
}
ORDER = np.random.default_rng(0).permutation(29)
SCALE = np.linspace(0.1, 0.5, 29)


def listed(values):
    return ",".join(map(str, values))


MJLAB = {
    "joint_names": listed(np.array(SLOT_NAMES)[ORDER]),
    "joint_stiffness": listed(g1.STANDARD.stand_stiffness[ORDER]),
    "joint_damping": listed(g1.STANDARD.damping[ORDER]),
    "default_joint_pos": listed(g1.STANDARD.pose[ORDER]),
    "action_scale": listed(SCALE),
    "observation_names": "base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,command",
    "observation_terms_scale": "0.1;0.2;0.3,1.000,1.000,0.050,1.000,1.000",
    "observation_terms_clip": "-inf;inf,-inf;inf,-inf;inf,-1.000;1.000,-inf;inf,-inf;inf",
    "observation_terms_history_length": "3.000,0.000,0.000,0.000,0.000,0.000",
}


def write_network(path, width, metadata):
    """Writes one linear layer with a fixed batch of 1, and returns its weights."""
    weights = np.random.default_rng(1).normal(0, 0.08, (width, 29)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["obs", "weights"], ["actions"])],
        "network",
        [helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [1, width])],
        [helper.make_tensor_value_info("actions", onnx.TensorProto.FLOAT, [1, 29])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return weights


def sensed(rng):
    quaternion, rotation = rng.normal(size=4), np.zeros(9)
    quaternion /= np.linalg.norm(quaternion)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return quaternion, rng.normal(size=3), rng.normal(size=29), rng.normal(size=29), -rotation[6:]


def holosoma_config(decimation=4):
    names = "sin_phase actions base_ang_vel command_ang_vel command_lin_vel "
    names += "cos_phase dof_pos dof_vel projected_gravity"
    scales = {"base_ang_vel": 0.25, "dof_vel": 0.05}
    terms = {name: {"scale": scales.get(name, 1.0), "clip": None} for name in names.split()}
    config = {
        "observation": {"groups": {"actor_obs": {"terms": terms, "history_length": 1}}},
        "simulator": {"config": {"sim": {"fps": 200, "control_decimation": decimation}}},
        "command": {"setup_terms": {"locomotion_gait": {"params": {"gait_period": 0.75}}}},
        "robot": {
            "control": {"action_scale": 0.5, "action_clip_value": 100, "clip_actions": True},
            "init_state": {
                "default_joint_angles": dict(zip(SLOT_NAMES, g1.STANDARD.pose, strict=True))
            },
        },
    }
    return {"experiment_config": json.dumps(config)}


@pytest.mark.parametrize(
    ("extra", "scale", "period"), [({}, 0.25, 1.0), (holosoma_config(), 0.5, 0.75)]
)
def test_holosoma(tmp_path, extra, scale, period):
    weights = write_network(tmp_path / "in.onnx", 100, HOLOSOMA | extra)
    policy = import_policy(tmp_path / "in.onnx", tmp_path / "out.onnx")
    onnx.checker.check_model(policy.data)
    assert policy.command_ranges.tolist() == [[-1, 1.5], [-1, 1], [-2, 2]]
    rng, memory, action, walked = np.random.default_rng(2), policy.initial_memory(), np.zeros(29), 0
    for step in range(150):
        quaternion, gyro, pos, vel, gravity = sensed(rng)
        standing = 70 <= step < 80
        command = np.zeros(3) if standing else rng.uniform(0.1, 1, 3) * [step % 2, 0, 1 - step % 2]
        phase = (
            np.full(2, np.pi)
            if standing
            else 2 * np.pi * walked * 0.02 / period + np.array([0, np.pi])
        )
        walked = 0 if standing else walked + 1
        parts = [action, 0.25 * gyro, command[2:], command[:2], np.cos(phase)]
        parts += [pos - g1.STANDARD.pose, 0.05 * vel, gravity, np.sin(phase)]
        action = np.concatenate(parts) @ weights
        target, memory = policy.step(quaternion, gyro, pos, vel, command, memory)
        assert target == pytest.approx(g1.STANDARD.pose + scale * action, abs=1e-5)


def test_mjlab_with_another_joint_order_scales_clips_and_history(tmp_path):
    weights = write_network(tmp_path / "in.onnx", 102, MJLAB)
    policy = import_policy(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert policy.stiffness.tolist() == g1.STANDARD.stand_stiffness.tolist()
    assert policy.default_pose.tolist() == g1.STANDARD.pose.tolist()
    rng, memory, action, gyros = np.random.default_rng(3), policy.initial_memory(), np.zeros(29), []
    for _ in range(10):
        quaternion, gyro, pos, vel, gravity = sensed(rng)
        command, scaled = rng.normal(size=3), gyro * [0.1, 0.2, 0.3]
        gyros = [*gyros[1:], scaled] if gyros else [scaled] * 3
        joints = [(pos - g1.STANDARD.pose)[ORDER], 0.05 * vel[ORDER].clip(-1, 1)]
        action = np.concatenate([*gyros, gravity, *joints, action, command]) @ weights
        target, memory = policy.step(quaternion, gyro, pos, vel, command, memory)
        assert (target - g1.STANDARD.pose)[ORDER] == pytest.approx(SCALE * action, abs=1e-5)


@pytest.mark.parametrize(
    ("width", "metadata", "message"),
    [
        (105, MJLAB | {"observation_names": "base_lin_vel,command"}, "observes base_lin_vel,"),
        (96, MJLAB, "takes 96 numbers.*make 102"),
        (102, MJLAB | {"joint_names": listed(SLOT_NAMES[:-1])}, "right_wrist_yaw_joint"),
        (102, MJLAB | {"joint_damping": "soft"}, "malformed.*soft"),
        (102, MJLAB | {"observation_terms_history_length": "1e9,0,0,0,0,0"}, "longer than 100"),
        (102, {"observation_names": "command"}, "lacks 'joint_stiffness'"),
        (100, HOLOSOMA | holosoma_config(decimation=2), "50 Hz"),
        (100, {}, "neither"),
        (102, MJLAB | {"joint_stiffness": "1", "joint_damping": "0"}, "stiffness 1 and damping 0"),
        (102, MJLAB | {"joint_stiffness": listed(g1.STANDARD.stiffness)}, "wrong order"),
    ],
)
def test_refusals_name_the_cause(tmp_path, width, metadata, message):
    write_network(tmp_path / "in.onnx", width, metadata)
    with pytest.raises(AdpError, match=message):
        import_policy(tmp_path / "in.onnx", tmp_path / "out.onnx")
    assert not (tmp_path / "out.onnx").exists()


def test_the_commands_import_describe_and_overwrite_nothing_unasked(tmp_path, capsys):
    source, output = str(tmp_path / "in.onnx"), str(tmp_path / "new folder" / "out.onnx")
    write_network(source, 102, MJLAB)
    assert main(["policy", source]) == 2
    assert "adp import" in capsys.readouterr().err
    options = ["--variants", "11", "--command-ranges", "-1", "2", "0", "0", "-1", "1"]
    assert main(["import", source, output, *options]) == 0
    assert main(["import", source, output]) == 2
    assert main(["import", source, source, "--force"]) == 2
    capsys.readouterr()
    assert main(["policy", output, "--json"]) == 0
    described = json.loads(capsys.readouterr().out)
    assert (described["path"], described["variants"]) == (output, [11])
    assert described["command_ranges"] == [[-1, 2], [0, 0], [-1, 1]]
