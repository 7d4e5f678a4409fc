"""The log's topics and messages. docs/logs.md defines each field."""

from dataclasses import dataclass
from typing import Any

from adp_core.slots import NUM_SLOTS
from adp_core.state import STILL, Inputs, Mode, MotorCommand, Remote, Request, RobotState, Velocity
from adp_recording.cdr import HEADER, MessageType

VERSION = 2
METADATA = "adp"
"""Name of the MCAP metadata record with the version and the settings."""
POLICY_ATTACHMENT = "policy.onnx"

# No topic is named `lowcmd` or `lowstate`, so playing a log cannot move a robot or pass for one.
STATE_TOPIC, STEP_TOPIC = "/adp/state", "/adp/step"
EVENT_TOPIC, MARK_TOPIC, DROPPED_TOPIC = "/adp/event", "/adp/mark", "/adp/dropped"
DESCRIPTION_TOPIC = "/robot_description"
TRUTH_TOPIC, TRUE_PUSH_TOPIC = "/truth/state", "/truth/push"

ASSISTED = "assisted"
"""The mark that says that the harness or a person helped."""

MODES = (Mode.PASSIVE, Mode.STAND, Mode.WALK, Mode.DAMP)
REQUESTS = (None, Request.RELEASE, Request.STAND, Request.WALK, Request.DAMP, Request.RESET)
"""Stored as their positions here."""

LOW_STATE = "unitree_hg/msg/LowState"
_SEPARATOR = "=" * 80
_LOW_STATE_SCHEMA = f"""\
uint32[2] version
uint8 mode_pr
uint8 mode_machine
uint32 tick
unitree_hg/IMUState imu_state
unitree_hg/MotorState[35] motor_state
uint8[40] wireless_remote
uint32[4] reserve
uint32 crc
{_SEPARATOR}
MSG: unitree_hg/IMUState
float32[4] quaternion
float32[3] gyroscope
float32[3] accelerometer
float32[3] rpy
int16 temperature
{_SEPARATOR}
MSG: unitree_hg/MotorState
uint8 mode
float32 q
float32 dq
float32 ddq
float32 tau_est
int16[2] temperature
float32 vol
uint32[2] sensor
uint32 motorstate
uint32[4] reserve
"""

_JOINTS = f"float64[{NUM_SLOTS}]"
_SENSED = {
    "quaternion": "float64[4]",
    "gyro": "float64[3]",
    "accelerometer": "float64[3]",
    "joint_pos": _JOINTS,
    "joint_vel": _JOINTS,
    "joint_torque": _JOINTS,
    "casing_temperature": _JOINTS,
    "winding_temperature": _JOINTS,
}
_REPORTED = ("tick", "motor_fault", "motor_enabled", "mode_pr", "variant")
_COMMANDED = ("joint_target", "stiffness", "damping", "torque")
_FLAGS = ("foreign_writer", "builtin_controller", "guardian_lost")

STEP = MessageType(
    "adp_msgs/msg/Step",
    {
        "index": "uint64",
        "now": "float64",
        "latency": "float64",
        "state_time": "float64",
        **_SENSED,
        "sticks": "float64[3]",
        "battery": "float64",
        "cmd_vel": "float64[3]",
        "cmd_vel_age": "float64",
        "velocity": "float64[3]",
        **dict.fromkeys(_COMMANDED, _JOINTS),
        "tick": "uint32",
        "motor_fault": f"uint32[{NUM_SLOTS}]",
        "buttons": "uint16",
        "variant": "uint8",
        "request": "uint8",
        "mode": "uint8",
        **dict.fromkeys(("has_remote", "has_battery", "has_cmd_vel", "has_command"), "bool"),
        **dict.fromkeys(_FLAGS, "bool"),
        "balancing": "bool",
        "mode_pr": "uint8",
        "motor_enabled": f"bool[{NUM_SLOTS}]",
        "guardian_trip": "string",
    },
    {f"MODE_{mode.name}": number for number, mode in enumerate(MODES)}
    | {f"REQUEST_{r.name if r else 'NONE'}": number for number, r in enumerate(REQUESTS)},
)
EVENT = MessageType("adp_msgs/msg/Event", dict.fromkeys(("kind", "name", "message"), "string"))
MARK = MessageType("std_msgs/msg/String", {"data": "string"})
DROPPED = MessageType("adp_msgs/msg/Dropped", dict.fromkeys(("states", "others"), "uint64"))
TRUTH = MessageType(
    "adp_msgs/msg/Truth",
    {
        "position": "float64[3]",
        "quaternion": "float64[4]",
        "com_velocity": "float64[3]",
        "angular_momentum": "float64[3]",
        "foot_forces": "float64[6]",
        "rope_tension": "float64",
        "tick": "uint32",
    },
)
TRUE_PUSH = MessageType(
    "adp_msgs/msg/Push",
    {"direction": "float64", "impulse": "float64", "duration": "float64", "tick": "uint32"},
)

TYPES = {
    STEP_TOPIC: STEP,
    EVENT_TOPIC: EVENT,
    MARK_TOPIC: MARK,
    DESCRIPTION_TOPIC: MARK,
    DROPPED_TOPIC: DROPPED,
    TRUTH_TOPIC: TRUTH,
    TRUE_PUSH_TOPIC: TRUE_PUSH,
}
SCHEMAS = {STATE_TOPIC: (LOW_STATE, _LOW_STATE_SCHEMA)} | {
    topic: (kind.name, kind.schema) for topic, kind in TYPES.items()
}


@dataclass(frozen=True, slots=True)
class LoggedStep:
    """What one call of `Controller.step` was given, and what came of it."""

    index: int
    """Counts from 0. A gap is a dropped step."""
    now: float
    state: RobotState
    inputs: Inputs
    command: MotorCommand | None
    mode: Mode
    velocity: Velocity
    latency: float
    balancing: bool


def encode_step(step: LoggedStep) -> bytes:
    state, inputs, remote = step.state, step.inputs, step.state.remote or Remote()
    return STEP.encode(
        index=step.index,
        now=step.now,
        latency=step.latency,
        state_time=state.time,
        **{name: getattr(state, name) for name in (*_SENSED, *_REPORTED)},
        has_remote=state.remote is not None,
        sticks=remote.sticks,
        buttons=remote.buttons,
        has_battery=state.battery is not None,
        battery=state.battery or 0.0,
        request=REQUESTS.index(inputs.request),
        has_cmd_vel=inputs.velocity is not None,
        cmd_vel=STILL if inputs.velocity is None else inputs.velocity,
        cmd_vel_age=inputs.velocity_age,
        **{name: getattr(inputs, name) for name in _FLAGS},
        guardian_trip=inputs.guardian_trip or "",
        has_command=step.command is not None,
        **{name: getattr(step.command, name, 0.0) for name in _COMMANDED},
        mode=MODES.index(step.mode),
        velocity=step.velocity,
        balancing=step.balancing,
    )


def decode_step(message: bytes) -> LoggedStep:
    row: dict[str, Any] = dict(
        zip(STEP.dtype.names or (), STEP.numbers([message]).item(), strict=True)
    )
    state = RobotState(
        time=row["state_time"],
        **{name: row[name] for name in (*_SENSED, *_REPORTED)},
        remote=Remote(row["buttons"], tuple(row["sticks"].tolist())) if row["has_remote"] else None,
        battery=row["battery"] if row["has_battery"] else None,
    )
    inputs = Inputs(
        request=REQUESTS[row["request"]],
        velocity=tuple(row["cmd_vel"].tolist()) if row["has_cmd_vel"] else None,
        velocity_age=row["cmd_vel_age"],
        guardian_trip=STEP.strings(message)[0] or None,
        **{name: row[name] for name in _FLAGS},
    )
    command = MotorCommand(*(row[name] for name in _COMMANDED)) if row["has_command"] else None
    mode, velocity = MODES[row["mode"]], tuple(row["velocity"].tolist())
    return LoggedStep(
        row["index"],
        row["now"],
        state,
        inputs,
        command,
        mode,
        velocity,
        row["latency"],
        row["balancing"],
    )


def step_from_version_1(message: bytes) -> bytes:
    """Its numbers end before `balancing`. Only walk balanced, and all motors counted as enabled."""
    fields: Any = STEP.dtype.fields
    end, mode = (len(HEADER) + fields[name][1] for name in ("balancing", "mode"))
    walking = message[mode : mode + 1] == bytes([MODES.index(Mode.WALK)])
    numbers = message[:end] + bytes([walking, 0] + [True] * NUM_SLOTS)
    return numbers + bytes(-len(numbers) % 4) + message[end + -end % 4 :]
