import copy
import json
import pickle

import numpy as np
import onnx
import pytest

from adp_core import g1, policy_format
from adp_core.errors import AdpError
from adp_core.policy import Policy
from adp_core.slots import SLOT_NAMES


@pytest.fixture(scope="module")
def policy():
    return Policy.load()


def edited(policy, metadata=None, header=None, graph=None):
    """The policy's bytes with changes, under a checksum that is right for them."""
    model = onnx.ModelProto.FromString(policy.data)
    if graph:
        graph(model.graph)
    props = policy_format.metadata_of(model) | (metadata or {})
    blank = policy_format.BLANK_CHECKSUM
    props["adp"] = json.dumps(json.loads(props["adp"]) | (header or {}) | {"checksum": blank})
    onnx.helper.set_model_props(model, props)
    data = model.SerializeToString()
    checksum = policy_format.checksum_of(data, blank)
    return data.replace(f'"{blank}"'.encode(), f'"{checksum}"'.encode())


def sensed(rng):
    quaternion = np.array([1, *rng.normal(0, 0.1, 3)])
    quaternion /= np.linalg.norm(quaternion)
    pose = g1.STANDARD.pose + rng.normal(0, 0.1, 29)
    return quaternion, rng.normal(0, 1, 3), pose, rng.normal(0, 1, 29), rng.uniform(-0.5, 0.5, 3)


def test_step_keeps_no_state_and_ignores_yaw_and_sign(policy):
    rng = np.random.default_rng(0)
    memory = policy.initial_memory()
    for _ in range(20):
        (w, x, y, z), *rest = inputs = sensed(rng)
        target, next_memory = policy.step(*inputs, memory)
        assert np.array_equal(policy.step(*inputs, memory)[0], target)
        half = rng.uniform(-np.pi, np.pi)
        c, s = np.cos(half), np.sin(half)
        turned = np.array([c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w])
        for quaternion in (turned, -turned):
            assert policy.step(quaternion, *rest, memory)[0] == pytest.approx(target, abs=1e-4)
        memory = next_memory


def test_copies_share_it_and_pickles_and_bytes_give_the_same(policy):
    assert copy.deepcopy({"policy": policy})["policy"] is policy
    inputs = (*sensed(np.random.default_rng(1)), policy.initial_memory())
    for other in (pickle.loads(pickle.dumps(policy)), Policy.load(policy.data)):
        assert other.sha256 == policy.sha256
        assert np.array_equal(other.step(*inputs)[0], policy.step(*inputs)[0])


def test_the_file_names_no_source_path(policy):
    assert b'.py"' not in policy.data
    assert b"site-packages" not in policy.data


def test_any_flipped_bit_or_cut_is_refused(policy):
    rng = np.random.default_rng(2)
    size = len(policy.data)
    # The ends hold the nodes and the metadata, and the middle holds weights.
    places = [*rng.integers(0, 3000, 15), *rng.integers(0, size, 10), *rng.integers(-20000, 0, 15)]
    for place in places:
        data = bytearray(policy.data)
        data[place] ^= 1 << int(rng.integers(8))
        for broken in (bytes(data), policy.data[:place]):
            with pytest.raises(AdpError):
                Policy.load(broken)


def test_a_missing_foreign_or_huge_file_is_refused_by_name(tmp_path):
    path = tmp_path / "my policy.onnx"
    with pytest.raises(AdpError, match=r"my policy\.onnx: No such file"):
        Policy.load(path)
    path.write_text("stiffness: 3")
    with pytest.raises(AdpError, match=r"my policy\.onnx: it is not an ONNX file"):
        Policy.load(path)
    with path.open("wb") as file:
        file.truncate(2**32)
    with pytest.raises(AdpError, match="larger than 32 MiB"):
        Policy.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"format_version": 2, "new_key": 1}}, "format version 2"),
        ({"header": {"control_period": 0.01}}, "control_period"),
        ({"header": {"variants": [2]}}, "variant 2"),
        ({"header": {"command_ranges": [[0.2, 1], [0, 0], [0, 0]]}}, "command_ranges"),
        ({"header": {"self_test": []}}, "self_test"),
        ({"metadata": {"joint_names": ",".join(reversed(SLOT_NAMES))}}, "motor order"),
        ({"metadata": {"joint_damping": "1,2"}}, "joint_damping is not 29"),
        ({"metadata": {"joint_stiffness": ",".join(["nan"] * 29)}}, "left_hip_pitch"),
        ({"metadata": {"joint_stiffness": ",".join(["-1"] * 29)}}, "out of range"),
    ],
)
def test_bad_metadata_is_named(policy, changes, message):
    with pytest.raises(AdpError, match=message):
        Policy.load(edited(policy, **changes))


def test_the_self_test_catches_a_graph_that_computes_something_else(policy):
    def rescale(graph):
        tensors = [part for part in policy_format.walk(graph) if isinstance(part, onnx.TensorProto)]
        for tensor in tensors:
            if len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT:
                values = onnx.numpy_helper.to_array(tensor) * np.float32(1.01)
                tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

    Policy.load(edited(policy))
    with pytest.raises(AdpError, match="self-test"):
        Policy.load(edited(policy, graph=rescale))


def test_external_data_loops_and_custom_operators_are_refused(policy):
    outside = onnx.TensorProto(name="w", data_location=onnx.TensorProto.EXTERNAL)
    outside.external_data.add(key="location", value="weights.bin")
    make = onnx.helper.make_node
    branch = onnx.helper.make_graph([make("Constant", [], ["c"], value=outside)], "b", [], [])
    for change, message in (
        (lambda graph: graph.initializer.append(outside), "external data"),
        (lambda graph: graph.node.append(make("If", ["x"], ["y"], then_branch=branch)), "external"),
        (lambda graph: graph.node.append(make("Loop", [], ["y"])), "Loop"),
        (lambda graph: graph.node.append(make("Mine", [], ["y"], domain="my.ops")), "Mine"),
    ):
        with pytest.raises(AdpError, match=message):
            Policy.load(edited(policy, graph=change))
