"""Writes a torch module as a policy file."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from adp_core.errors import AdpError
from adp_core.policy import SELF_TEST_TOLERANCE, Network, Policy
from adp_core.policy_format import INPUT_NAMES, OUTPUT_NAMES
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

    def torch_step(*inputs: Tensor) -> list[Tensor]:
        return [output.detach().numpy() for output in module(*map(torch.from_numpy, inputs))]

    expected, got = (
        targets_of(step, memory_size, sample_inputs())
        for step in (torch_step, Network(model.SerializeToString()).step_batch)
    )
    if (error := np.abs(got - expected).max()) > SELF_TEST_TOLERANCE:
        raise AdpError(f"the exported graph differs from the torch module by {error:.2g} rad")
    return write_policy(model, path, **about)


def _trace(module: torch.nn.Module, memory_size: int) -> onnx.ModelProto:
    sensed = [torch.from_numpy(values) for values in sample_inputs()[0]]
    example = (*sensed, torch.zeros(len(sensed[0]), memory_size))
    # The exporter warns about its own internals, and about packages that a policy does not use.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            example,
            input_names=INPUT_NAMES,
            output_names=OUTPUT_NAMES,
            dynamic_shapes=tuple({0: "batch"} for _ in example),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = _IR_VERSION
    return model
