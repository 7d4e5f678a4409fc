"""Reads what another project's ONNX metadata says about the code around its network."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adp_core import g1
from adp_core.build import BALANCING_JOINTS
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.errors import AdpError
from adp_core.slots import SLOT_NAMES, kind_of

MAX_HISTORY = 100

_PLACEHOLDER_STIFFNESS = 1.0
"""N m/rad: the gain of a MuJoCo motor that is no position servo."""
_EXPORT_AGAIN = "Export it again, or give the true gains in a deploy.yaml"


@dataclass(frozen=True)
class ForeignObservation:
    """One part of the network's input: clipped, scaled, then stacked from oldest to newest."""

    name: str
    """As the other project spells it."""
    signal: str
    """What `adp_export.wrapper` calls it."""
    scale: float | Array = 1.0
    clip: tuple[float, float] = (-math.inf, math.inf)
    history: int = 1


@dataclass(frozen=True)
class ForeignRecipe:
    """How to feed a network and use its action. Arrays are in the order of `joint_names`."""

    project: str
    joint_names: Sequence[str]
    stiffness: Array
    damping: Array
    default_pose: Array
    action_scale: Array
    observations: Sequence[ForeignObservation]
    command_ranges: Sequence[tuple[float, float]] | None = None
    action_limit: float = math.inf
    action_offset: Array | None = None
    """rad: the targets for a zero action, if they are not `default_pose`."""
    target_range: Array | None = None
    """rad: each joint's lowest and highest target."""
    frame_by_frame: bool = False
    """Whether the history is stacked as whole observations, and not term by term."""
    gait_period: float | None = None
    """Seconds in one turn of the phases."""
    phase_threshold: float = 0.0
    """The size of command under which `gait_phase` reads zero."""

    @property
    def slots(self) -> list[int]:
        """The motor slot of each of `joint_names`."""
        return [SLOT_NAMES.index(name) for name in self.joint_names]

    def to_slots(self, values: Array, others: Array) -> Array:
        """`values` in motor order, with those of `others` in slots that the network leaves out."""
        spread = others.copy()
        spread[self.slots] = values
        return spread


# The terms that each project may observe, with the names of their signals in `adp_export.wrapper`.
_SHARED = {"actions": "last_action", "base_ang_vel": "gyro", "projected_gravity": "gravity"}
_HOLOSOMA_SIGNALS = _SHARED | {
    "command_ang_vel": "yaw_command",
    "command_lin_vel": "planar_command",
    "cos_phase": "cos_phase",
    "dof_pos": "joint_offset",
    "dof_vel": "joint_speed",
    "sin_phase": "sin_phase",
}
_HOLOSOMA_SCALES = {"base_ang_vel": 0.25, "dof_vel": 0.05}
_HOLOSOMA_COMMANDS = ("lin_vel_x", "lin_vel_y", "ang_vel_yaw")
_MJLAB_SIGNALS = _SHARED | {
    "command": "command",
    "joint_pos": "joint_offset",
    "joint_vel": "joint_speed",
    "phase": "gait_phase",
    # Isaac Lab's names for the same terms.
    "joint_pos_rel": "joint_offset",
    "joint_vel_rel": "joint_speed",
    "last_action": "last_action",
    "velocity_commands": "command",
}


def read_recipe(metadata: dict[str, str]) -> ForeignRecipe | None:
    """None if the metadata is neither holosoma's nor mjlab's."""
    if "dof_names" not in metadata and "observation_names" not in metadata:
        return None
    try:
        return _holosoma(metadata) if "dof_names" in metadata else _mjlab(metadata)
    except KeyError as error:
        raise AdpError(f"its metadata lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise AdpError(f"its metadata is malformed: {error}") from None


def _holosoma(metadata: dict[str, str]) -> ForeignRecipe:
    """Files with no `experiment_config` get the settings of holosoma's G1 locomotion preset."""
    names = checked_joints(json.loads(metadata["dof_names"]))
    stiffness = _per_joint(json.loads(metadata["kp"]), "kp", names)
    terms: dict = {name: {"scale": _HOLOSOMA_SCALES.get(name, 1.0)} for name in _HOLOSOMA_SIGNALS}
    pose = dict(zip(SLOT_NAMES, g1.STANDARD.pose, strict=True))
    action_scale, action_limit, gait_period = np.full(len(names), 0.25), 100.0, 1.0
    if "experiment_config" in metadata:
        config = json.loads(metadata["experiment_config"])
        group, robot = config["observation"]["groups"]["actor_obs"], config["robot"]
        terms = group["terms"]
        refuse_unknown(list(terms), _HOLOSOMA_SIGNALS)
        timing, control = config["simulator"]["config"]["sim"], robot["control"]
        if not math.isclose(timing["control_decimation"], CONTROL_PERIOD * timing["fps"]):
            raise AdpError(f"it was not trained at {1 / CONTROL_PERIOD:.0f} Hz")
        if group["history_length"] != 1:
            raise AdpError("holosoma policies with an observation history are not supported")
        pose = robot["init_state"]["default_joint_angles"]
        action_scale = _per_joint([control["action_scale"]], "action_scale", names)
        if control.get("action_scales_by_effort_limit_over_p_gain"):
            action_scale = action_scale * robot["dof_effort_limit_list"] / stiffness
        action_limit = float(control["action_clip_value"]) if control["clip_actions"] else math.inf
        if {"sin_phase", "cos_phase"} & set(terms):
            gait = config["command"]["setup_terms"]["locomotion_gait"]
            gait_period = float(gait["params"]["gait_period"])
    ranges = json.loads(metadata.get("command_ranges", "null"))
    return ForeignRecipe(
        project="holosoma",
        joint_names=names,
        stiffness=stiffness,
        damping=_per_joint(json.loads(metadata["kd"]), "kd", names),
        default_pose=np.array([pose[name] for name in names], float),
        action_scale=action_scale,
        observations=[
            ForeignObservation(
                name,
                _HOLOSOMA_SIGNALS[name],
                float(term["scale"]),
                # holosoma clips after it scales.
                _range(np.divide(term.get("clip") or (-math.inf, math.inf), term["scale"])),
            )
            for name, term in sorted(terms.items())
        ],
        command_ranges=[_range(ranges[c]) for c in _HOLOSOMA_COMMANDS] if ranges else None,
        action_limit=action_limit,
        gait_period=gait_period,
    )


def _mjlab(metadata: dict[str, str]) -> ForeignRecipe:
    terms = _split(metadata["observation_names"])
    refuse_unknown(terms, _MJLAB_SIGNALS)

    def per_term(key: str, default: str) -> list[Array]:
        entries = _split(metadata[key]) if key in metadata else [default] * len(terms)
        if len(entries) != len(terms):
            raise AdpError(f"metadata {key} has {len(entries)} entries for {len(terms)} terms")
        return [np.array(entry.split(";"), float) for entry in entries]

    lengths = per_term("observation_terms_history_length", "0")
    histories = [int(length.clip(1, MAX_HISTORY + 1).item()) for length in lengths]
    scales = per_term("observation_terms_scale", "1")
    clips = per_term("observation_terms_clip", "-inf;inf")
    if max(histories) > MAX_HISTORY:
        raise AdpError(f"its observation history is longer than {MAX_HISTORY} steps, the limit")
    keys = ("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale")
    listed = {key: _split(metadata[key]) for key in keys}
    names = checked_joints(_split(metadata["joint_names"]))
    stiffness, damping, pose, action_scale = (_per_joint(listed[key], key, names) for key in keys)
    return ForeignRecipe(
        project="mjlab",
        joint_names=names,
        stiffness=stiffness,
        damping=damping,
        default_pose=pose,
        action_scale=action_scale,
        observations=[
            ForeignObservation(name, _MJLAB_SIGNALS[name], scale, _range(clip), history)
            for name, scale, clip, history in zip(terms, scales, clips, histories, strict=True)
        ],
    )


def refuse_unknown(terms: list[str], known: dict[str, str]) -> None:
    if unknown := [term for term in terms if term not in known]:
        raise AdpError(
            f"it observes {', '.join(unknown)}, which ADP cannot supply from the G1's sensors "
            f"and the file's metadata. It can supply {', '.join(known)}"
        )


def variants_with(names: Sequence[str]) -> list[int]:
    """The builds that have just these joints."""
    return [v for v, build in g1.BUILDS.items() if sorted(build.joint_names) == sorted(names)]


def checked_joints(names: list[str]) -> list[str]:
    if not variants_with(names):
        nearest = min((set(names) ^ set(b.joint_names) for b in g1.BUILDS.values()), key=len)
        difference = ", ".join(sorted(nearest)[:6]) or "length"
        raise AdpError(f"its joints are those of no G1: the lists differ in {difference}")
    return names


def refuse_unmeant_gains(recipe: ForeignRecipe) -> None:
    """Exporters have written a simulator's placeholders as gains, and gains in the wrong order."""
    pairs = zip(recipe.stiffness.tolist(), recipe.damping.tolist(), strict=True)
    gains = dict(zip(recipe.joint_names, pairs, strict=True))
    for name, (stiffness, damping) in gains.items():
        told = f"{name} has stiffness {stiffness:g} and damping {damping:g}"
        missing = (stiffness <= _PLACEHOLDER_STIFFNESS, damping <= 0)
        if all(missing) or (any(missing) and kind_of(name).startswith(BALANCING_JOINTS)):
            raise AdpError(f"{told}, which cannot be what it was trained with. {_EXPORT_AGAIN}")
        other = gains[name.replace("left", "right")]
        if not np.allclose(gains[name], other, rtol=0.01):
            raise AdpError(
                f"{told}, but the right one has {other[0]:g} and {other[1]:g}, "
                f"so the gains are probably in the wrong order. {_EXPORT_AGAIN}"
            )


def _per_joint(values: Sequence[Any], key: str, names: Sequence[str]) -> Array:
    if len(values) not in (1, len(names)):
        raise AdpError(f"metadata {key} has {len(values)} numbers, not {len(names)}")
    return np.array(values, float) * np.ones(len(names))


def _range(values: Any) -> tuple[float, float]:
    low, high = map(float, values)
    return low, high


def _split(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",")]
