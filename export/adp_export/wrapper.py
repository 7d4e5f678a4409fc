"""Builds the ONNX graph that leads from raw sensors, through another project's network, to targets.

Only operators that mean the same in every opset from 11 on are used, so the network keeps its own.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_core.policy_format import OUTPUT_NAMES, SENSED_WIDTHS
from adp_core.slots import NUM_SLOTS
from adp_export.foreign import ForeignObservation, ForeignRecipe

_OLDEST_OPSET = 11
_STANDING_COMMAND = 0.01
"""holosoma stops its leg phases below this planar and yaw command."""


@dataclass(frozen=True)
class _Value:
    """A float tensor of shape (batch, width)."""

    name: str
    width: int


_Clock = tuple[dict[str, _Value], _Value]
"""Signals by name, and the count of steps to remember."""


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.memory_size = 0

    def op(
        self, kind: str, *inputs: _Value | ArrayLike, width: int = 0, **attributes: Any
    ) -> _Value:
        """Add a node. Its width, unless given, is that of its widest input tensor."""
        values = [x if isinstance(x, _Value) else self._constant(x, np.float32) for x in inputs]
        name = f"wrap{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, [x.name for x in values], [name], **attributes))
        return _Value(name, width or max(x.width for x in inputs if isinstance(x, _Value)))

    def columns(self, value: _Value, indices: ArrayLike) -> _Value:
        index = self._constant(indices, np.int64)
        return self.op("Gather", value, index, width=index.width, axis=1)

    def join(self, values: list[_Value]) -> _Value:
        return self.op("Concat", *values, width=sum(value.width for value in values), axis=1)

    def recall(self, width: int) -> _Value:
        """The next `width` columns of the memory."""
        self.memory_size += width
        return self.columns(_Value("memory", 0), range(self.memory_size - width, self.memory_size))

    def rename(self, value: _Value, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))

    def _constant(self, values: ArrayLike, dtype: type) -> _Value:
        array: np.ndarray = np.array(values, dtype)
        self.constants.append(numpy_helper.from_array(array, f"wrap_constant{len(self.constants)}"))
        return _Value(self.constants[-1].name, array.size)


def wrap(network: onnx.ModelProto, recipe: ForeignRecipe) -> onnx.ModelProto:
    """A graph with a policy's tensors. Its memory has a step count, the action and histories."""
    network = onnx.compose.add_prefix(network, "network/")
    joints = len(recipe.joint_names)
    observed, acted = _ends(network, joints)
    graph = _Builder()
    steps, last_action, started = graph.recall(1), graph.recall(joints), graph.recall(1)
    signals, next_steps = _sensed(graph, recipe) | {"last_action": last_action}, steps
    if wanted := {term.signal for term in recipe.observations} - set(signals):
        clock = _gait_phase if "gait_phase" in wanted else _leg_phases
        phases, next_steps = clock(graph, steps, recipe)
        signals |= phases
    parts = [_observe(graph, term, signals[term.signal], started) for term in recipe.observations]
    observation = graph.join(parts)
    if observation.width != observed.width:
        raise AdpError(
            f"its network takes {observed.width} numbers, but the observations "
            f"({', '.join(term.name for term in recipe.observations)}) make {observation.width}"
        )
    if recipe.frame_by_frame:
        observation = graph.columns(observation, _frame_order(parts, recipe))
    graph.rename(observation, observed.name)
    graph.nodes += network.graph.node

    action = graph.op("Clip", acted, -recipe.action_limit, recipe.action_limit)
    graph.rename(_targets(graph, action, recipe), "joint_target")
    histories = [p for p, term in zip(parts, recipe.observations, strict=True) if term.history > 1]
    one = graph.op("Clip", started, 1.0, 1.0)
    graph.rename(graph.join([next_steps, action, one, *histories]), "next_memory")

    inputs = SENSED_WIDTHS | {"memory": graph.memory_size}
    outputs = dict(zip(OUTPUT_NAMES, (NUM_SLOTS, graph.memory_size), strict=True))
    weights = [*graph.constants, *network.graph.initializer]
    whole = helper.make_graph(graph.nodes, "policy", _declare(inputs), _declare(outputs), weights)
    versions = {"opset_imports": network.opset_import, "ir_version": network.ir_version}
    return helper.make_model(whole, producer_name="adp", **versions)


def _frame_order(parts: list[_Value], recipe: ForeignRecipe) -> ArrayLike:
    """The columns of histories that lie term by term, in the order of time."""
    if len(lengths := {term.history for term in recipe.observations}) > 1:
        raise AdpError("use_gym_history needs the same history_length in every term")
    frames = lengths.pop()
    frame_of = [np.repeat(range(frames), part.width // frames) for part in parts]
    return np.argsort(np.concatenate(frame_of), kind="stable")


def _targets(graph: _Builder, action: _Value, recipe: ForeignRecipe) -> _Value:
    """In motor order. A slot that the network leaves out gets zero."""
    offset = recipe.default_pose if recipe.action_offset is None else recipe.action_offset
    target = graph.op("Add", graph.op("Mul", action, recipe.action_scale), offset)
    if recipe.target_range is not None:
        lowest, highest = recipe.target_range.T
        target = graph.op("Min", graph.op("Max", target, lowest), highest)
    return graph.op("MatMul", target, np.eye(NUM_SLOTS)[recipe.slots], width=NUM_SLOTS)


def _ends(network: onnx.ModelProto, joints: int) -> tuple[_Value, _Value]:
    """The network's observation and action."""
    if any(s.domain == "" and s.version < _OLDEST_OPSET for s in network.opset_import):
        raise AdpError(f"its ONNX opset is older than {_OLDEST_OPSET}")
    weights = {tensor.name for tensor in network.graph.initializer}
    inputs = [tensor for tensor in network.graph.input if tensor.name not in weights]
    tensors = [*inputs, *network.graph.output]
    shapes = [tensor.type.tensor_type.shape.dim for tensor in tensors]
    if len(inputs) != 1 or [len(shape) for shape in shapes] != [2, 2]:
        names = ", ".join(tensor.name.removeprefix("network/") for tensor in tensors)
        raise AdpError(
            f"its network must map one row of observations to one of actions, but has {names}"
        )
    observed, acted = (_Value(t.name, s[1].dim_value) for t, s in zip(tensors, shapes, strict=True))
    if acted.width != joints:
        raise AdpError(f"its network gives {acted.width} actions for {joints} joints")
    return observed, acted


def _sensed(graph: _Builder, recipe: ForeignRecipe) -> dict[str, _Value]:
    quaternion, gyro, pos, vel, command = (_Value(*item) for item in SENSED_WIDTHS.items())
    angles = graph.columns(pos, recipe.slots)
    # Projected gravity, from the products wy, xz, wx, yz, ww, xx, yy, zz.
    factors = [0, 1, 0, 2, 0, 1, 2, 3], [2, 3, 1, 3, 0, 1, 2, 3]
    products = graph.op("Mul", *(graph.columns(quaternion, parts) for parts in factors))
    gravity = [[2, -2, 0, 0, 0, 0, 0, 0], [0, 0, -2, -2, 0, 0, 0, 0], [0, 0, 0, 0, -1, 1, 1, -1]]
    return {
        "gravity": graph.op("MatMul", products, np.transpose(gravity), width=3),
        "gyro": gyro,
        "joint_angle": angles,
        "joint_offset": graph.op("Sub", angles, recipe.default_pose),
        "joint_speed": graph.columns(vel, recipe.slots),
        "command": command,
        "planar_command": graph.columns(command, [0, 1]),
        "yaw_command": graph.columns(command, [2]),
    }


def _count(graph: _Builder, steps: _Value, period: float | None) -> tuple[_Value, _Value]:
    """The angle (rad) of a clock that has run for `steps`, and its next count."""
    if period is None:
        raise AdpError("it observes a gait phase, whose period only a deploy.yaml gives")
    if not (cycle := period / CONTROL_PERIOD) >= 2:
        raise AdpError(f"its gait period of {period} s is too short")
    counted = graph.op("Add", steps, 1.0)
    within = graph.op("Less", counted, cycle)
    wrapped = graph.op("Where", within, counted, graph.op("Sub", counted, cycle))
    return graph.op("Mul", steps, 2 * math.pi / cycle), wrapped


def _leg_phases(graph: _Builder, steps: _Value, recipe: ForeignRecipe) -> _Clock:
    """holosoma's: one for each leg. They begin again whenever the robot is told to stand."""
    command = _Value("command", 3)
    squares = graph.op("Mul", command, command)
    squares = graph.op("MatMul", squares, [[1, 0], [1, 0], [0, 1]], width=2)
    largest = graph.op("Max", graph.columns(squares, [0]), graph.columns(squares, [1]))
    standing = graph.op("Less", largest, _STANDING_COMMAND**2)
    angle, counted = _count(graph, steps, recipe.gait_period)
    turning = graph.op("Add", angle, [0, math.pi], width=2)
    phase = graph.op("Where", standing, math.pi, turning)
    signals = {"sin_phase": graph.op("Sin", phase), "cos_phase": graph.op("Cos", phase)}
    return signals, graph.op("Where", standing, 0.0, counted)


def _gait_phase(graph: _Builder, steps: _Value, recipe: ForeignRecipe) -> _Clock:
    """Unitree's: the sine and cosine of one clock, which runs on while it is hidden."""
    command = _Value("command", 3)
    size = graph.op("MatMul", graph.op("Mul", command, command), np.ones((3, 1)), width=1)
    hidden = graph.op("Less", graph.op("Sqrt", size), recipe.phase_threshold)
    angle, counted = _count(graph, steps, recipe.gait_period)
    phase = graph.join([graph.op("Sin", angle), graph.op("Cos", angle)])
    return {"gait_phase": graph.op("Where", hidden, 0.0, phase)}, counted


def _observe(graph: _Builder, term: ForeignObservation, signal: _Value, started: _Value) -> _Value:
    if np.size(term.scale) not in (1, signal.width):
        raise AdpError(
            f"observation {term.name} has {np.size(term.scale)} scales for {signal.width} numbers"
        )
    newest = graph.op("Mul", graph.op("Clip", signal, *term.clip), term.scale)
    if term.history == 1:
        return newest
    width = signal.width * term.history
    older = graph.columns(graph.recall(width), range(signal.width, width))
    # The first frame fills the whole history.
    filled = graph.join([newest] * term.history)
    return graph.op("Where", graph.op("Less", started, 0.5), filled, graph.join([older, newest]))


def _declare(widths: dict[str, int]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
        for name, width in widths.items()
    ]
