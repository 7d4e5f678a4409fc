import numpy as np
import onnx
import pytest
import torch

from adp_core import g1
from adp_core.errors import AdpError
from adp_core.policy import Policy
from adp_export.from_torch import export_module
from adp_export.writer import write_policy

ABOUT = {
    "variants": [5, 11],
    "command_ranges": [[-1, 2], [-0.5, 0.5], [-1, 1]],
    "provenance": {"seed": 7},
}
GAINS = {"stiffness": np.ones(29), "damping": np.ones(29), "default_pose": g1.STANDARD.pose}


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1 + 3 + 29 + 29 + 3 + 6, 29)

    def forward(self, quaternion, gyro, joint_pos, joint_vel, command, memory):
        tilt = quaternion[:, 1:3].square().sum(1, keepdim=True)
        out = self.layer(torch.cat([tilt, gyro, joint_pos, joint_vel, command, memory], 1)).tanh()
        return out, 0.5 * memory + out[:, :6]


def test_the_file_matches_torch_and_stands_alone(tmp_path):
    torch.manual_seed(0)
    module = Recurrent()
    export_module(module, tmp_path / "policy.onnx", memory_size=6, **ABOUT)
    assert module.training
    assert [path.name for path in tmp_path.iterdir()] == ["policy.onnx"]
    policy = Policy.load(tmp_path / "policy.onnx")
    onnx.checker.check_model(policy.data)
    assert b"test_from_torch" not in policy.data
    assert (policy.variants, policy.provenance) == ((5, 11), {"seed": 7})
    assert policy.command_ranges.tolist() == ABOUT["command_ranges"]

    memory, torch_memory = policy.initial_memory(), torch.zeros(1, 6)
    for _ in range(50):
        inputs = [torch.randn(1, width) for width in (4, 3, 29, 29, 3)]
        expected, torch_memory = module(*inputs, torch_memory)
        target, memory = policy.step(*(x[0].numpy() for x in inputs), memory)
        assert target == pytest.approx(expected[0].detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("k = Constant <value = int64[1] {0}> () \n x = Gather <axis = 1> (quaternion, k)", "yaw"),
        ("k = Constant <value = float {0}> () \n x = Div (joint_vel, k)", "not finite"),
    ],
)
def test_a_bad_network_leaves_the_old_file(tmp_path, body, message):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        policy (float[N,4] quaternion, float[N,3] gyro, float[N,29] joint_pos,
                float[N,29] joint_vel, float[N,3] command, float[N,1] memory)
            => (float[N,29] joint_target, float[N,1] next_memory) {{
            {body}
            joint_target = Add (joint_pos, x)
            next_memory = Identity (memory)
        }}""")
    path = tmp_path / "policy.onnx"
    path.write_text("old")
    with pytest.raises(AdpError, match=message):
        write_policy(model, path, **ABOUT, **GAINS)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
