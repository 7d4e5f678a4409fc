"""The bridge's ROS side: ground truth out; pushes, gantry and remote in; the way to its node."""

import functools
import math
import queue
import typing
from collections.abc import Callable

import numpy as np
import pydantic
from geometry_msgs.msg import Twist, Vector3
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import Joy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from adp_control.console import Console
from adp_control.odometry_topics import OdometryPublisher
from adp_control.ros import MARKS
from adp_core import frames
from adp_core.errors import AdpError
from adp_core.odometry import PelvisMotion
from adp_core.settings import load_settings
from adp_core.state import Button, Remote, Request, Velocity
from adp_experiments.scenario import Cue
from adp_sim.firmware import Firmware
from adp_sim.gantry import GantryAction
from adp_sim.push import MAX_DV, Push

WORLD_FRAME = "world"
_DEPTH = 10
_LONGEST_SHOVE = 1000
"""Characters."""


class BridgeInterface:
    """`prefix` is where the node listens to its bridge."""

    def __init__(self, node: Node, firmware: Firmware, console: Console, prefix: str) -> None:
        self._node, self._firmware, self._console = node, firmware, console
        self._actions: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        base = firmware.robot.build.base_link
        self._truth = OdometryPublisher(node, "~/ground_truth", WORLD_FRAME, base, tf=False)
        node.create_subscription(Vector3, "~/push", self._on_push, _DEPTH)
        node.create_subscription(String, "~/shove", self._on_shove, _DEPTH)
        node.create_subscription(String, "~/gantry", self._on_gantry, _DEPTH)
        node.create_subscription(Joy, "~/remote", self._on_remote, _DEPTH)
        self._cmd_vel = node.create_publisher(Twist, f"{prefix}/cmd_vel", 1)
        self._marks = node.create_publisher(String, f"{prefix}/mark", MARKS)
        self._clients = {r: node.create_client(Trigger, f"{prefix}/{r.value}") for r in Request}

    @property
    def node_found(self) -> bool:
        return all(client.service_is_ready() for client in self._clients.values())

    def ask(self, request: Request) -> Future:
        return self._clients[request].call_async(Trigger.Request())

    def steer(self, velocity: Velocity) -> None:
        twist = Twist()
        twist.linear.x, twist.linear.y, twist.angular.z = map(float, velocity)
        self._cmd_vel.publish(twist)

    def mark(self, label: str) -> None:
        self._marks.publish(String(data=label))

    def exchange(self) -> None:
        """On the simulation's thread: do what has been asked for, and publish the truth."""
        robot = self._firmware.robot
        while not self._actions.empty():
            self._actions.get()()
        velocity = np.array(frames.in_body_frame(robot.linear_velocity.tolist(), robot.quaternion))
        motion = PelvisMotion(robot.position, robot.quaternion, velocity, robot.angular_velocity)
        self._truth.publish(self._node.get_clock().now().to_msg(), motion)

    def _on_push(self, dv: Vector3) -> None:
        direction = math.degrees(math.atan2(dv.y, dv.x))
        try:
            push = Push(direction=direction, dv=math.hypot(dv.x, dv.y))
        except pydantic.ValidationError:
            push = None
        if push is None or dv.z:
            self._console.say(f"push refused: give x and y, of {MAX_DV:g} m/s at most, and no z")
        else:
            self._actions.put(functools.partial(self._firmware.robot.push, push))

    def _on_shove(self, text: String) -> None:
        """A push as a scenario spells it."""
        try:
            if len(text.data) > _LONGEST_SHOVE:
                raise AdpError(f"it is longer than {_LONGEST_SHOVE} characters")
            push = load_settings(Cue, None, ["at=0", f"push={text.data}"]).push
        except AdpError as error:
            self._console.say(f"shove refused: {str(error).replace('command line: ', '')}")
        else:
            assert push is not None
            self._actions.put(functools.partial(self._firmware.robot.push, push))

    def _on_gantry(self, action: String) -> None:
        if action.data in (known := typing.get_args(GantryAction)):
            self._actions.put(functools.partial(self._firmware.robot.gantry.do, action.data))
            self._console.say(f"gantry: {action.data}")
        else:
            self._console.say(f"gantry refused: give one of {', '.join(known)}")

    def _on_remote(self, joy: Joy) -> None:
        buttons = sum(button for button, down in zip(Button, joy.buttons, strict=False) if down)
        forward, left, turn = [*joy.axes, 0.0, 0.0, 0.0][:3]
        self._firmware.remote = Remote(buttons, (forward, left, turn))
