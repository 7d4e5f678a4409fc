"""The layout of a policy file, and the checks that come before its graph may run."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import onnx
import pydantic
from google.protobuf.message import DecodeError, Message

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.errors import AdpError
from adp_core.settings import Settings
from adp_core.slots import NUM_SLOTS, SLOT_NAMES

FORMAT_VERSION = 1
MAX_FILE_BYTES = 32 * 1024 * 1024
MAX_MEMORY = 65536
MAX_STIFFNESS = 500.0
MAX_DAMPING = 20.0

SENSED_WIDTHS = {
    "quaternion": 4,
    "gyro": 3,
    "joint_pos": NUM_SLOTS,
    "joint_vel": NUM_SLOTS,
    "command": 3,
}
INPUT_NAMES = (*SENSED_WIDTHS, "memory")
OUTPUT_NAMES = ("joint_target", "next_memory")
HEADER_KEY = "adp"
BLANK_CHECKSUM = "0" * 64

Range = tuple[float, float]


class SelfTestStep(Settings):
    """Sensor values, and the targets that the writer got for them."""

    quaternion: list[float]
    gyro: list[float]
    joint_pos: list[float]
    joint_vel: list[float]
    command: list[float]
    joint_target: list[float]

    @pydantic.model_validator(mode="after")
    def _check_widths(self) -> "SelfTestStep":
        for name, width in (SENSED_WIDTHS | {"joint_target": NUM_SLOTS}).items():
            if len(getattr(self, name)) != width:
                raise ValueError(f"{name} must have {width} numbers")
        return self


class Header(Settings):
    """The JSON under the metadata key `adp`."""

    format_version: int
    checksum: Annotated[str, pydantic.Field(pattern="^[0-9a-f]{64}$")]
    """SHA-256 of the file with `BLANK_CHECKSUM` in this place."""
    control_period: float
    variants: Annotated[tuple[int, ...], pydantic.Field(min_length=1)]
    command_ranges: tuple[Range, Range, Range]
    """Lowest and highest forward m/s, left m/s and yaw rad/s."""
    provenance: dict[str, Any]
    self_test: Annotated[tuple[SelfTestStep, ...], pydantic.Field(min_length=1, max_length=100)]
    """Consecutive steps, from zero memory."""

    @pydantic.model_validator(mode="after")
    def _check_values(self) -> "Header":
        if self.control_period != CONTROL_PERIOD:
            raise ValueError(f"control_period is {self.control_period} s, not {CONTROL_PERIOD}")
        if unknown := set(self.variants) - set(g1.BUILDS):
            raise ValueError(f"variant {min(unknown)} is none of {', '.join(map(str, g1.BUILDS))}")
        if not all(low <= 0 <= high for low, high in self.command_ranges):
            raise ValueError("each of command_ranges must run from at most 0 to at least 0")
        return self


class _Versioned(pydantic.BaseModel):
    format_version: int


def read_bytes(path: Path) -> bytes:
    """The file's content, or just enough of it for `parse_model` to refuse its size."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise AdpError(f"cannot read the policy {path}: {error.strerror}") from None


def decode_model(data: bytes) -> onnx.ModelProto:
    """Parse ONNX that is only looked at. What is to run goes through `parse_model`."""
    if len(data) > MAX_FILE_BYTES:
        raise AdpError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a policy")
    try:
        model = onnx.ModelProto.FromString(data)
    except DecodeError:
        raise AdpError("it is not an ONNX file, or it is corrupt or cut short") from None
    if not model.graph.node:
        raise AdpError("it holds no ONNX graph")
    return model


def parse_model(data: bytes) -> onnx.ModelProto:
    """Parse ONNX that, when run, reads no other file, loads no library and does not loop."""
    model = decode_model(data)
    for part in walk(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise AdpError(
                f"tensor '{part.name}' is external data, in another file. "
                "Export the network as one file, or wrap it with `adp import`"
            )
        if isinstance(part, onnx.NodeProto) and (
            part.domain not in ("", "ai.onnx") or part.op_type in ("Loop", "Scan")
        ):
            raise AdpError(
                f"operator '{part.op_type}' is not allowed: only standard ones, and no loops"
            )
    return model


def walk(message: Message) -> Iterator[Message]:
    """`message` and all that is nested in it, subgraphs and attributes included."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from walk(child)


def metadata_of(model: onnx.ModelProto) -> dict[str, str]:
    # Protobuf hands over bytes where a string is not valid UTF-8.
    return {entry.key: str(entry.value) for entry in model.metadata_props}


def parse_header(metadata: dict[str, str]) -> Header:
    if HEADER_KEY not in metadata:
        raise AdpError(
            f"it has no '{HEADER_KEY}' metadata. Wrap another project's policy with `adp import`"
        )
    try:
        version = _Versioned.model_validate_json(metadata[HEADER_KEY]).format_version
        if version != FORMAT_VERSION:
            raise AdpError(f"it has format version {version}, and this ADP reads {FORMAT_VERSION}")
        return Header.model_validate_json(metadata[HEADER_KEY])
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, (HEADER_KEY, *problem["loc"])))
        raise AdpError(
            f"metadata {place}: {problem['msg'].removeprefix('Value error, ')}"
        ) from None


def parse_joints(metadata: dict[str, str]) -> tuple[Array, Array, Array]:
    """Stiffness (N m/rad), damping (N m s/rad) and default pose (rad), in motor order."""
    if metadata.get("joint_names") != ",".join(SLOT_NAMES):
        raise AdpError("metadata joint_names is not the G1's 29 joints in motor order")
    return (
        _per_joint(metadata, "joint_stiffness", 0.0, MAX_STIFFNESS),
        _per_joint(metadata, "joint_damping", 0.0, MAX_DAMPING),
        _per_joint(metadata, "default_joint_pos", g1.STANDARD.lower, g1.STANDARD.upper),
    )


def checksum_of(data: bytes, stated: str) -> str:
    """SHA-256 of a file's bytes, with its `stated` checksum blanked."""
    return hashlib.sha256(data.replace(stated.encode(), BLANK_CHECKSUM.encode())).hexdigest()


def _per_joint(
    metadata: dict[str, str], key: str, low: float | Array, high: float | Array
) -> Array:
    try:
        values = np.array(metadata[key].split(","), float).reshape(NUM_SLOTS)
    except (KeyError, ValueError):
        raise AdpError(f"metadata {key} is not {NUM_SLOTS} numbers") from None
    for joint in np.flatnonzero(~((values >= low) & (values <= high))):
        raise AdpError(f"metadata {key} is out of range at {SLOT_NAMES[joint]}: {values[joint]}")
    values.flags.writeable = False
    return values
