"""A reliable subscriber to the node's topics, for a drill to freeze."""

import rclpy
from sensor_msgs.msg import Imu, JointState

from adp_control import ros
from adp_control.arguments import DRILL_NAMESPACE


def main() -> int:
    node = ros.open_node("adp_listener")
    for kind, topic in ((JointState, "joint_states"), (Imu, "imu")):
        node.create_subscription(
            kind, f"/{DRILL_NAMESPACE}/{topic}", lambda _: print("ready", flush=True), 1
        )
    rclpy.spin(node)
    return 0
