"""Reads `deploy.yaml`, in which unitree_rl_lab and unitree_rl_mjlab describe a network's use."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
from pydantic import Field

from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.errors import AdpError
from adp_core.settings import Settings, load_settings
from adp_core.slots import NUM_SLOTS, SLOT_NAMES
from adp_export.foreign import (
    MAX_HISTORY,
    ForeignObservation,
    ForeignRecipe,
    checked_joints,
    refuse_unknown,
)

FILE_NAME = "deploy.yaml"
MJLAB_PHASE_THRESHOLD = 0.1
"""unitree_rl_mjlab shows no gait phase under a command of this size. unitree_rl_lab always does."""

_SIGNALS = {
    "base_ang_vel": "gyro",
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "gait_phase": "gait_phase",
    "joint_pos": "joint_angle",
    "joint_pos_rel": "joint_offset",
    "joint_vel_rel": "joint_speed",
    "last_action": "last_action",
}
_ROUNDING = 0.01
"""The vendor's files round angles and scales to two decimals."""

_Range = tuple[float, float]
_Numbers = Annotated[list[float], Field(min_length=1)]


class _Section(Settings):
    """The vendor's exporter writes more keys than its controller reads."""

    model_config = pydantic.ConfigDict(extra="ignore")


class _Ranges(_Section):
    lin_vel_x: _Range
    lin_vel_y: _Range
    ang_vel_z: _Range


class _VelocityCommand(_Section):
    ranges: _Ranges


class _Commands(_Section):
    base_velocity: _VelocityCommand


class _PositionAction(_Section):
    scale: _Numbers | None = None
    offset: _Numbers | None = None
    clip: list[_Range] | None = None
    joint_ids: list[int | None] | None = None
    """Null, or a Python slice of nulls, stands for all joints."""


class _Actions(Settings):
    JointPositionAction: _PositionAction


class _Term(_Section):
    params: dict[str, Any]
    scale: _Numbers | None = None
    clip: _Range | None = None
    history_length: int = Field(default=1, ge=1, le=MAX_HISTORY)


class _Observations(Settings):
    """Every other key is a term, in the order of the network's input."""

    model_config = pydantic.ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, _Term]

    use_gym_history: bool = False
    scale_first: bool = False


class _Deployment(_Section):
    joint_ids_map: list[Annotated[int, Field(ge=0, lt=NUM_SLOTS)]]
    """The motor slot of each of the network's joints."""
    step_dt: float
    stiffness: _Numbers
    damping: _Numbers
    default_joint_pos: _Numbers
    commands: _Commands
    actions: _Actions
    observations: _Observations


def find_deployment(network: Path) -> Path | None:
    """The file beside `network`, or in `params/` beside its folder, as the vendor keeps it."""
    folder = network.absolute().parent
    places = (folder / FILE_NAME, folder / ".." / "params" / FILE_NAME)
    found = sorted({place.resolve() for place in places if place.is_file()})
    if len(found) > 1:
        raise AdpError(f"both {found[0]} and {found[1]} may describe it. Name one with --deploy")
    return found[0] if found else None


def read_deployment(path: Path, phase_threshold: float) -> ForeignRecipe:
    """`phase_threshold` is the size of command under which a gait phase reads zero."""
    file = load_settings(_Deployment, path, python_tags=True)
    try:
        return _recipe(file, phase_threshold)
    except AdpError as error:
        raise AdpError(f"{path}: {error}") from None


def disagreement(deployed: ForeignRecipe, own: ForeignRecipe) -> str | None:
    """What shows that a `deploy.yaml` was written for another network than that of `own`."""
    if list(deployed.joint_names) != list(own.joint_names):
        return "the order of the joints"
    for name in ("default_pose", "action_scale"):
        error = np.abs(getattr(deployed, name) - getattr(own, name))
        if error.max() > _ROUNDING:
            return f"the {name.replace('_', ' ')} of {own.joint_names[error.argmax()]}"
    if [t.signal for t in deployed.observations] != [t.signal for t in own.observations]:
        return "the observations"
    return None


def _recipe(file: _Deployment, phase_threshold: float) -> ForeignRecipe:
    slots, action = file.joint_ids_map, file.actions.JointPositionAction
    names = checked_joints([SLOT_NAMES[slot] for slot in slots])
    if not math.isclose(file.step_dt, CONTROL_PERIOD):
        raise AdpError(f"step_dt is {file.step_dt:g} s, and ADP runs a policy at 50 Hz")

    def per_joint(key: str, values: list) -> Array:
        if len(values) != len(slots):
            raise AdpError(f"{key} has {len(values)} entries for {len(slots)} joints")
        return np.array(values, float)

    def gains(key: str, values: list[float]) -> Array:
        """A list for all motors is in motor order, and a shorter one in the network's."""
        return np.array(values)[slots] if len(values) == NUM_SLOTS else per_joint(key, values)

    terms: dict[str, _Term] = file.observations.model_extra or {}
    if not terms:
        raise AdpError("it lists no observations")
    refuse_unknown(list(terms), _SIGNALS)
    _refuse_subset("the action", action.joint_ids, len(slots))
    for name, term in terms.items():
        if isinstance(chosen := term.params.get("asset_cfg"), dict):
            _refuse_subset(name, chosen.get("joint_ids"), len(slots))
        if term.clip and file.observations.scale_first:
            raise AdpError(f"scale_first is not supported with a clip, which {name} has")
    ranges = file.commands.base_velocity.ranges
    return ForeignRecipe(
        project="unitree",
        joint_names=names,
        stiffness=gains("stiffness", file.stiffness),
        damping=gains("damping", file.damping),
        default_pose=per_joint("default_joint_pos", file.default_joint_pos),
        action_scale=per_joint("the action's scale", action.scale or [1.0] * len(slots)),
        action_offset=per_joint("the action's offset", action.offset or [0.0] * len(slots)),
        target_range=per_joint("the action's clip", action.clip) if action.clip else None,
        observations=[
            ForeignObservation(
                name,
                _SIGNALS[name],
                np.array(term.scale or 1.0),
                term.clip or (-math.inf, math.inf),
                term.history_length,
            )
            for name, term in terms.items()
        ],
        frame_by_frame=file.observations.use_gym_history,
        command_ranges=[ranges.lin_vel_x, ranges.lin_vel_y, ranges.ang_vel_z],
        gait_period=_gait_period(terms["gait_phase"]) if "gait_phase" in terms else None,
        phase_threshold=phase_threshold,
    )


def _gait_period(term: _Term) -> float:
    period = term.params.get("period")
    if not isinstance(period, int | float) or not math.isfinite(period):
        raise AdpError("gait_phase needs a period in seconds among its params")
    return float(period)


def _refuse_subset(what: str, joint_ids: Any, joints: int) -> None:
    if joint_ids not in (None, [], [None] * 3, list(range(joints))):
        raise AdpError(f"{what} has joint_ids of its own, which is not supported")
