"""Writes a torch module as a policy file."""

import copy
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from adp_core.errors import AdpError
from adp_core.policy import SELF_TEST_TOLERANCE, Network, Policy
from adp_core.policy_format import INPUT_NAMES, OUTPUT_NAMES
from adp_core.slots import NUM_SLOTS
from adp_export.writer import Tensor, sample_inputs, targets_of, write_policy

# The oldest ONNX Runtime that ADP supports reads these.
_OPSET = 18
_IR_VERSION = 9


def export_module(module: torch.nn.Module, path: Path, *, memory_size: int, **about: Any) -> Policy:
    """Write `module` to `path`, once its graph has given the same targets as torch.

    The module maps batches `(quaternion, gyro, joint_pos, joint_vel, command, memory)` to
    `(joint_target, next_memory)`, and is left as it is. `about` goes to `write_policy`.
    """
    module = copy.deepcopy(module).to("cpu", torch.float32).eval()
    model = _trace(module, memory_size)
    expected = module_targets(module, memory_size)
    got = targets_of(Network(model.SerializeToString()).step_batch, memory_size, sample_inputs())
    if (error := np.abs(got - expected).max()) > SELF_TEST_TOLERANCE:
        raise AdpError(f"the exported graph differs from the torch module by {error:.2g} rad")
    return write_policy(model, path, **about)


def module_targets(module: torch.nn.Module, memory_size: int) -> Tensor:
    """Joint targets (step, batch, joint) that `module` gives for the writer's sample inputs."""

    def step(*inputs: Tensor) -> list[Tensor]:
        return [output.detach().numpy() for output in module(*map(torch.from_numpy, inputs))]

    return targets_of(step, memory_size, sample_inputs())


def _trace(module: torch.nn.Module, memory_size: int) -> onnx.ModelProto:
    # Not the batch size of the check that follows, which so finds a size that the trace has fixed.
    sensed = [torch.from_numpy(values[:-1]) for values in sample_inputs()[0]]
    example, file = (*sensed, torch.zeros(len(sensed[0]), memory_size)), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about the exporter's own internals.
        torch.onnx.export(
            module,
            example,
            file,  # type: ignore[arg-type]
            input_names=INPUT_NAMES,
            output_names=OUTPUT_NAMES,
            dynamic_axes={name: {0: "batch"} for name in INPUT_NAMES + OUTPUT_NAMES},
            opset_version=_OPSET,
            dynamo=False,  # The tracing exporter takes a fraction of a second, and the other ten.
        )
    model = onnx.ModelProto.FromString(file.getvalue())
    model.ir_version = _IR_VERSION
    for output, width in zip(model.graph.output, (NUM_SLOTS, memory_size), strict=True):
        output.type.tensor_type.shape.dim[1].dim_value = width  # The tracer leaves these open.
    return model
