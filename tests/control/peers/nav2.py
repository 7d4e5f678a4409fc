"""Offers `cmd_vel` as Nav2 does, until its input is closed."""

import sys

import rclpy
from geometry_msgs.msg import TwistStamped

rclpy.init()
publisher = rclpy.create_node("controller_server").create_publisher(TwistStamped, "cmd_vel", 10)
sys.stdin.read()
