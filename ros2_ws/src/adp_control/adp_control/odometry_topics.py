"""Publishes the pelvis's motion as `nav_msgs/Odometry` and, where ROS has its messages, as TF."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from adp_core.odometry import PelvisMotion

try:
    from tf2_msgs.msg import TFMessage
except ModuleNotFoundError:  # The wheels of the `ros` extra lack it.
    TFMessage = None

_DEPTH, _TF_DEPTH = 10, 100
_DIAGONAL = np.arange(6) * 7


class OdometryPublisher:
    """Of the link `child` in `frame`. TF goes out only if `tf` asks for it."""

    def __init__(self, node: Node, topic: str, frame: str, child: str, tf: bool) -> None:
        self._publisher = node.create_publisher(Odometry, topic, _DEPTH)
        self._message = message = Odometry(child_frame_id=child)
        message.header.frame_id = frame
        self._tf = node.create_publisher(TFMessage, "/tf", _TF_DEPTH) if tf and TFMessage else None
        self._transform = TransformStamped(header=message.header, child_frame_id=child)
        self._transform.transform.rotation = message.pose.pose.orientation

    def publish(self, stamp: Time, motion: PelvisMotion) -> None:
        message = self._message
        message.header.stamp = stamp
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        linear, angular = message.twist.twist.linear, message.twist.twist.angular
        place.x, place.y, place.z = motion.position.tolist()
        turn.w, turn.x, turn.y, turn.z = motion.quaternion.tolist()
        linear.x, linear.y, linear.z = motion.linear_velocity.tolist()
        angular.x, angular.y, angular.z = motion.angular_velocity.tolist()
        message.pose.covariance[_DIAGONAL] = motion.pose_variance
        message.twist.covariance[_DIAGONAL] = motion.twist_variance
        self._publisher.publish(message)
        if self._tf is not None:
            shift = self._transform.transform.translation
            shift.x, shift.y, shift.z = place.x, place.y, place.z
            self._tf.publish(TFMessage(transforms=[self._transform]))
