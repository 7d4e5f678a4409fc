"""Reads what another project's ONNX metadata says about the code around its network."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.errors import AdpError
from adp_core.policy_format import HEADER_KEY
from adp_core.slots import NUM_SLOTS, SLOT_NAMES

MAX_HISTORY = 100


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
    gait_period: float = 1.0
    """Seconds in one turn of the leg phases."""

    @property
    def slot_order(self) -> list[int]:
        """For each motor slot, its index in `joint_names`."""
        return [self.joint_names.index(name) for name in SLOT_NAMES]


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
    # Isaac Lab's names for the same terms.
    "joint_pos_rel": "joint_offset",
    "joint_vel_rel": "joint_speed",
    "last_action": "last_action",
    "velocity_commands": "command",
}


def read_recipe(metadata: dict[str, str]) -> ForeignRecipe:
    if HEADER_KEY in metadata:
        raise AdpError("it is an ADP policy file already")
    if "dof_names" not in metadata and "observation_names" not in metadata:
        raise AdpError(
            "its metadata has neither holosoma's 'dof_names' nor mjlab's 'observation_names'"
        )
    try:
        return _holosoma(metadata) if "dof_names" in metadata else _mjlab(metadata)
    except KeyError as error:
        raise AdpError(f"its metadata lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise AdpError(f"its metadata is malformed: {error}") from None


def _holosoma(metadata: dict[str, str]) -> ForeignRecipe:
    """Files with no `experiment_config` get the settings of holosoma's G1 locomotion preset."""
    names = _joint_names(json.loads(metadata["dof_names"]))
    stiffness = _per_joint(json.loads(metadata["kp"]), "kp")
    terms: dict = {name: {"scale": _HOLOSOMA_SCALES.get(name, 1.0)} for name in _HOLOSOMA_SIGNALS}
    pose = dict(zip(SLOT_NAMES, g1.STANDARD.pose, strict=True))
    action_scale, action_limit, gait_period = np.full(NUM_SLOTS, 0.25), 100.0, 1.0
    if "experiment_config" in metadata:
        config = json.loads(metadata["experiment_config"])
        group, robot = config["observation"]["groups"]["actor_obs"], config["robot"]
        terms = group["terms"]
        _refuse_unknown(list(terms), _HOLOSOMA_SIGNALS)
        timing, control = config["simulator"]["config"]["sim"], robot["control"]
        if not math.isclose(timing["control_decimation"], CONTROL_PERIOD * timing["fps"]):
            raise AdpError(f"it was not trained at {1 / CONTROL_PERIOD:.0f} Hz")
        if group["history_length"] != 1:
            raise AdpError("holosoma policies with an observation history are not supported")
        pose = robot["init_state"]["default_joint_angles"]
        action_scale = _per_joint([control["action_scale"]], "action_scale")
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
        damping=_per_joint(json.loads(metadata["kd"]), "kd"),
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
    _refuse_unknown(terms, _MJLAB_SIGNALS)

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
    stiffness, damping, pose, action_scale = (
        _per_joint(_split(metadata[key]), key)
        for key in ("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale")
    )
    return ForeignRecipe(
        project="mjlab",
        joint_names=_joint_names(_split(metadata["joint_names"])),
        stiffness=stiffness,
        damping=damping,
        default_pose=pose,
        action_scale=action_scale,
        observations=[
            ForeignObservation(name, _MJLAB_SIGNALS[name], scale, _range(clip), history)
            for name, scale, clip, history in zip(terms, scales, clips, histories, strict=True)
        ],
    )


def _refuse_unknown(terms: list[str], known: dict[str, str]) -> None:
    if unknown := [term for term in terms if term not in known]:
        raise AdpError(
            f"it observes {', '.join(unknown)}, which ADP cannot supply from the G1's sensors "
            f"and the file's metadata. It can supply {', '.join(known)}"
        )


def _joint_names(names: list[str]) -> list[str]:
    if sorted(names) != sorted(SLOT_NAMES):
        odd = sorted(set(names) ^ set(SLOT_NAMES))
        difference = ", ".join(odd[:6]) or "length"
        raise AdpError(f"its joints are not the G1's {NUM_SLOTS}: the lists differ in {difference}")
    return names


def _per_joint(values: Sequence[Any], key: str) -> Array:
    if len(values) not in (1, NUM_SLOTS):
        raise AdpError(f"metadata {key} has {len(values)} numbers, not {NUM_SLOTS}")
    return np.array(values, float) * np.ones(NUM_SLOTS)


def _range(values: Any) -> tuple[float, float]:
    low, high = map(float, values)
    return low, high


def _split(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",")]
