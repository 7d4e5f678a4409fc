"""Starts a run from a policy file: its recipe, and its actor's weights."""

from operator import attrgetter
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pydantic
import torch
from torch import Tensor

from adp_core import policy_format
from adp_core.errors import AdpError
from adp_core.policy import SELF_TEST_TOLERANCE, Policy
from adp_export.from_torch import module_targets
from adp_export.writer import sample_inputs, targets_of
from adp_training import schedule
from adp_training.config import Init, TrainConfig
from adp_training.publish import PolicyModule

_STEPS, _ANNEALING = 10_000_000, 0.5
_OF_THE_OLD_RUN: Any = {"seed": True, "threads": True, "engine": True, "prior": {"references"}}
_KEPT = "actor.hidden", "actor.traces", "task.actor_observations", "robots.gains"


def recipe_from(path: str) -> dict[str, Any]:
    """Settings that go on where the policy's own training ended, with nothing ramped in anew."""
    policy = Policy.load(path)
    config, steps = _own_recipe(policy)
    recipe = config.model_dump(mode="json", exclude=_OF_THE_OLD_RUN)
    recipe["actor"]["noise"] = schedule.learner_values(config, min(steps, config.steps))[2]
    recipe["ppo"]["annealing"], recipe["task"]["ramping"] = _ANNEALING, False
    recipe["init"] = {"policy": path, "sha256": policy.sha256}
    rewards = schedule.reward_weights(config, steps)
    return recipe | {"steps": _STEPS, "ramp": 1, "stages": [], "rewards": rewards}


def starting_point(config: TrainConfig, init: Init) -> dict[str, Tensor]:
    """The actor's `weights` and, if the file has them, the push `levels` that it had reached."""
    policy = Policy.load(init.policy)
    if init.sha256 not in ("", policy.sha256):
        raise AdpError(f"{init.policy} is not the file that init.sha256 names")
    own = _own_recipe(policy)[0]
    for key in _KEPT:
        if attrgetter(key)(config) != attrgetter(key)(own):
            raise AdpError(f"cannot go on training {init.policy} with another {key} than its own")
    old, new = _module_of(policy, own), PolicyModule(config)
    # A joint that the policy did not have begins with no say, and in its pose.
    inputs = _matching(old.interface.input_names, new.interface.input_names)
    actions = _matching(old.interface.action_names, new.interface.action_names)
    outputs = torch.block_diag(actions, torch.eye(len(old.layers[-1]) - len(actions))).T
    first, *middle, last, bias = old.layers
    weights = new.network.weights_for([first @ inputs, *middle, outputs @ last, outputs @ bias])
    return {"weights": weights, "levels": _levels_of(policy)}


def _matching(old: list[str], new: list[str]) -> Tensor:
    """Old x new: 1 where the names are the same."""
    return torch.tensor(np.array(old)[:, None] == new).float()


def _module_of(policy: Policy, recipe: TrainConfig) -> PolicyModule:
    module, layers, build = PolicyModule(recipe), _layers_of(policy), recipe.robots.build
    if [layer.shape for layer in layers] == [layer.shape for layer in module.layers]:
        module.use(module.network.weights_for(layers))
        theirs = targets_of(policy.step_batch, policy.memory_size, sample_inputs())
        errors = module_targets(module, policy.memory_size) - theirs
        gains = np.array([policy.stiffness, policy.damping])[:, build.slots]
        same_gains = np.allclose(gains, [build.stiffness, build.damping])
        if same_gains and np.abs(errors[..., build.slots]).max() <= SELF_TEST_TOLERANCE:
            return module
    raise AdpError(f"cannot go on training {policy.path}: it is not what its own recipe gives here")


def _own_recipe(policy: Policy) -> tuple[TrainConfig, int]:
    """And the steps for which it had been trained."""
    try:
        return TrainConfig(**policy.provenance["config"]), int(policy.provenance["steps"])
    except pydantic.ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise AdpError(f"{policy.path} has a recipe that cannot be used here: {problem}") from None
    except (KeyError, TypeError, ValueError):
        raise AdpError(
            f"{policy.path} holds no training recipe. Only a policy from `adp export`, or a "
            "shipped one, can be trained further"
        ) from None


def _levels_of(policy: Policy) -> Tensor:
    """m/s. Empty if the file has none."""
    try:
        kind = pydantic.TypeAdapter(list[pydantic.FiniteFloat])
        return torch.tensor(kind.validate_python(policy.provenance.get("push_levels")))
    except pydantic.ValidationError:
        return torch.zeros(0)


def _layers_of(policy: Policy) -> list[Tensor]:
    """Each dense layer's matrix (out x in) and bias in turn.

    The graph is run to find them, since it may cut them out of one vector.
    """
    model = policy_format.parse_model(policy.data)
    dense = [node for node in model.graph.node if node.op_type == "Gemm" and len(node.input) == 3]
    names = [name for node in dense for name in node.input[1:]]
    if not names:
        return []
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, dict.fromkeys(names)))
    sensed = sample_inputs()[0]
    memory = np.zeros((len(sensed[0]), policy.memory_size), np.float32)
    inputs = dict(zip(policy_format.INPUT_NAMES, [*sensed, memory], strict=True))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [torch.tensor(values) for values in session.run(names, inputs)]
