"""ROS's standard messages for the log, from which a viewer such as Foxglove draws the robot."""

import struct
from collections.abc import Sequence

import numpy as np

from adp_core.build import Build
from adp_core.constants import Array
from adp_core.kinematics import kinematics_of
from adp_core.odometry import ODOMETRY_FRAME, PelvisMotion
from adp_core.state import RobotState
from adp_recording.cdr import HEADER

JOINTS_TOPIC, TF_TOPIC, STATIC_TF_TOPIC = "/joint_states", "/tf", "/tf_static"

_DEFINITIONS = {
    "sensor_msgs/JointState": (
        "std_msgs/Header header\nstring[] name\n"
        "float64[] position\nfloat64[] velocity\nfloat64[] effort"
    ),
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "geometry_msgs/TransformStamped": (
        "std_msgs/Header header\nstring child_frame_id\ngeometry_msgs/Transform transform"
    ),
    "geometry_msgs/Transform": (
        "geometry_msgs/Vector3 translation\ngeometry_msgs/Quaternion rotation"
    ),
    "geometry_msgs/Vector3": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Quaternion": "float64 x\nfloat64 y\nfloat64 z\nfloat64 w",
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
}
_STAMP, _COUNT = struct.Struct("<iI"), struct.Struct("<I")
_XYZW = [1, 2, 3, 0]


def _schema(name: str) -> tuple[str, str]:
    """The type's name and its definition, followed by those of the types that it uses."""
    text = _DEFINITIONS[name] + "\n"
    for other, definition in _DEFINITIONS.items():
        if other in text:
            text += f"{'=' * 80}\nMSG: {other}\n{definition}\n"
    return name.replace("/", "/msg/"), text


SCHEMAS = {
    JOINTS_TOPIC: _schema("sensor_msgs/JointState"),
    TF_TOPIC: _schema("tf2_msgs/TFMessage"),
    STATIC_TF_TOPIC: _schema("tf2_msgs/TFMessage"),
}


class _Template:
    """A CDR message whose texts never change. It is laid out once, and then filled with numbers."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._stamps: list[int] = []
        self._numbers: list[int] = []
        """The places of their bytes."""

    def count(self, number: int) -> None:
        self._data += bytes(-len(self._data) % 4) + _COUNT.pack(number)

    def text(self, text: str) -> None:
        self.count(len(text) + 1)
        self._data += text.encode("ascii") + b"\0"

    def header(self, frame: str) -> None:
        self._stamps += self._gap(_STAMP.size, alignment=4)
        self.text(frame)

    def numbers(self, count: int) -> None:
        self._numbers += self._gap(8 * count, alignment=8)

    def finish(self) -> "_Template":
        self._stamp_places, self._number_places = np.array(self._stamps), np.array(self._numbers)
        return self

    def fill(self, stamp: int, numbers: Array) -> bytes:
        """`stamp` is Unix time in ns."""
        data = np.frombuffer(self._data, np.uint8).copy()
        stamps = _STAMP.pack(*divmod(stamp, 10**9)) * (len(self._stamps) // _STAMP.size)
        data[self._stamp_places] = np.frombuffer(stamps, np.uint8)
        data[self._number_places] = np.frombuffer(numbers.astype("<f8").tobytes(), np.uint8)
        return HEADER + data.tobytes()

    def _gap(self, size: int, alignment: int) -> range:
        self._data += bytes(-len(self._data) % alignment + size)
        return range(len(self._data) - size, len(self._data))


def _transforms(parents: Sequence[str], children: Sequence[str]) -> _Template:
    template = _Template()
    template.count(len(parents))
    for parent, child in zip(parents, children, strict=True):
        template.header(parent)
        template.text(child)
        template.numbers(7)
    return template.finish()


class Views:
    """Encodes the messages for one build. Stamps are Unix time in ns."""

    def __init__(self, build: Build) -> None:
        self.build, self._kinematics = build, kinematics_of(build)
        moving, joints = self._kinematics.moving, _Template()
        self._tf = _transforms(
            [ODOMETRY_FRAME, *moving.parents], [build.base_link, *moving.children]
        )
        joints.header("")
        joints.count(len(build.joints))
        for name in build.joint_names:
            joints.text(name)
        for _ in ("position", "velocity", "effort"):
            joints.count(len(build.joints))
            joints.numbers(len(build.joints))
        self._joints = joints.finish()

    def joint_states(self, stamp: int, state: RobotState) -> bytes:
        readings = np.array([state.joint_pos, state.joint_vel, state.joint_torque])
        return self._joints.fill(stamp, readings[:, self.build.slots])

    def transforms(self, stamp: int, state: RobotState, motion: PelvisMotion) -> bytes:
        moving = self._kinematics.moving
        turns = [motion.quaternion, moving.quaternions(state.joint_pos[self.build.slots])]
        origins = np.vstack([motion.position, moving.origins])
        return self._tf.fill(stamp, np.hstack([origins, np.vstack(turns)[:, _XYZW]]))

    def static_transforms(self, stamp: int) -> bytes:
        fixed = self._kinematics.fixed
        numbers = np.hstack([fixed.origins, fixed.at_zero[:, _XYZW]])
        return _transforms(fixed.parents, fixed.children).fill(stamp, numbers)
