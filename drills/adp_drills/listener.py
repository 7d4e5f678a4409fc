"""A reliable subscriber to the node's topics, for a drill to freeze."""

import sys

import rclpy
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState

from adp_control import launcher, ros
from adp_control.arguments import DRILL_NAMESPACE, Arguments


def main() -> int:
    node = ros.open_node("adp_listener")
    for kind, topic in ((JointState, "joint_states"), (Imu, "imu"), (Odometry, "odom")):
        node.create_subscription(
            kind, f"/{DRILL_NAMESPACE}/{topic}", lambda _: print("ready", flush=True), 1
        )
    launcher.on_stop_signal(sys.exit, Arguments())
    try:
        while True:
            rclpy.spin_once(node, timeout_sec=0.1)
    finally:
        ros.close_node(node)
