"""Turns an ONNX graph with a policy's tensors into a policy file."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from adp_core import g1, policy_format
from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_core.files import FileKind, write_files
from adp_core.policy import SELF_TEST_TOLERANCE, Network, Policy
from adp_core.policy_format import BLANK_CHECKSUM, FORMAT_VERSION, HEADER_KEY, SENSED_WIDTHS
from adp_core.slots import SLOT_NAMES

# An ONNX file begins with the tag of its IR version. A log holds a policy too, but further in.
TRAINED_POLICY = FileKind("a policy from adp export", rb'\A\x08.*"provenance": {"commit"')

_SELF_TEST_STEPS = 8
_BATCH = 3

Tensor = NDArray[np.float32]


def write_policy(
    model: onnx.ModelProto,
    path: Path,
    *,
    variants: Sequence[int],
    command_ranges: ArrayLike,
    provenance: Mapping[str, Any],
    stiffness: ArrayLike = g1.STANDARD.stiffness,
    damping: ArrayLike = g1.STANDARD.damping,
    default_pose: ArrayLike = g1.STANDARD.pose,
) -> Policy:
    """Add metadata and a self-test to `model`, check it as the loader will, and write it.

    `command_ranges` has rows forward m/s, left m/s and yaw rad/s, each lowest and highest. `path`
    is replaced in one step, and only by a file that loads.
    """
    model = policy_format.parse_model(model.SerializeToString())
    _strip_notes(model)
    header = {
        "format_version": FORMAT_VERSION,
        "checksum": BLANK_CHECKSUM,
        "control_period": CONTROL_PERIOD,
        "variants": [int(variant) for variant in variants],
        "command_ranges": np.asarray(command_ranges, float).tolist(),
        "provenance": dict(provenance),
        "self_test": _self_test(Network(model.SerializeToString())),
    }
    metadata = {
        "joint_names": ",".join(SLOT_NAMES),
        "joint_stiffness": _listed(stiffness),
        "joint_damping": _listed(damping),
        "default_joint_pos": _listed(default_pose),
    }
    onnx.helper.set_model_props(model, metadata | {HEADER_KEY: json.dumps(header)})
    header["checksum"] = policy_format.checksum_of(model.SerializeToString(), BLANK_CHECKSUM)
    onnx.helper.set_model_props(model, metadata | {HEADER_KEY: json.dumps(header)})
    policy = Policy(model.SerializeToString(), path.absolute())
    write_files({path: policy.data})
    return policy


def sample_inputs() -> list[list[Tensor]]:
    """A short, fixed sequence of plausible sensor values, as batches in the graph's order."""
    rng = np.random.default_rng(0)
    steps = []
    for _ in range(_SELF_TEST_STEPS):
        quaternion, gyro, pos, vel, command = (
            rng.uniform(-1, 1, (_BATCH, width)) for width in SENSED_WIDTHS.values()
        )
        quaternion = quaternion * [0, 0.1, 0.1, 1] + [1, 0, 0, 0]
        quaternion /= np.linalg.norm(quaternion, axis=1, keepdims=True)
        sensed = (quaternion, gyro, g1.STANDARD.pose + 0.2 * pos, 2 * vel, 0.4 * command)
        steps.append([values.round(6).astype(np.float32) for values in sensed])
    return steps


def targets_of(
    step: Callable[..., Sequence[Tensor]], memory_size: int, inputs: list[list[Tensor]]
) -> Tensor:
    """Joint targets (step, batch, joint) that `step` gives for `inputs`, from zero memory."""
    memory = np.zeros((len(inputs[0][0]), memory_size), np.float32)
    targets = []
    for sensed in inputs:
        target, memory = step(*sensed, memory)
        targets.append(target)
    return np.array(targets)


def _self_test(network: Network) -> list[dict[str, list[float]]]:
    inputs = sample_inputs()
    targets = targets_of(network.step_batch, network.memory_size, inputs)
    if not np.isfinite(targets).all():
        raise AdpError("the network gives joint targets that are not finite")
    cos, sin = np.cos(1.0), np.sin(1.0)
    yaw = np.array([[cos, 0, 0, sin], [0, cos, sin, 0], [0, -sin, cos, 0], [-sin, 0, 0, cos]], "f4")
    for what, change in (("yaw", yaw), ("sign", -np.eye(4, dtype=np.float32))):
        changed = [[quaternion @ change, *rest] for quaternion, *rest in inputs]
        error = np.abs(targets_of(network.step_batch, network.memory_size, changed) - targets)
        if not error.max() <= SELF_TEST_TOLERANCE:
            raise AdpError(f"the network's targets depend on the quaternion's {what}")
    names = (*SENSED_WIDTHS, "joint_target")
    steps = [zip(names, (*x, y), strict=True) for x, y in zip(inputs, targets, strict=True)]
    return [{name: rows[0].astype(float).round(6).tolist() for name, rows in one} for one in steps]


def _strip_notes(model: onnx.ModelProto) -> None:
    """Exporters note each node's source, with absolute paths, in these two fields."""
    for part in list(policy_format.walk(model)):
        for field in {"doc_string", "metadata_props"} & set(part.DESCRIPTOR.fields_by_name):
            part.ClearField(field)


def _listed(values: ArrayLike) -> str:
    return ",".join(map(repr, np.asarray(values, float).tolist()))
