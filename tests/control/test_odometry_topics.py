"""The wheels of ROS have no `tf2_msgs`, so a namespace stands in for its one message."""

from types import SimpleNamespace

import numpy as np
from builtin_interfaces.msg import Time

from adp_control import odometry_topics
from adp_core.odometry import PelvisMotion


def test_tf_carries_the_pose_and_stamp_of_the_odometry(monkeypatch):
    monkeypatch.setattr(odometry_topics, "TFMessage", SimpleNamespace)
    sent = {}
    node = SimpleNamespace(
        create_publisher=lambda _, topic, __: SimpleNamespace(
            publish=lambda message: sent.update({topic: message})
        )
    )
    publisher = odometry_topics.OdometryPublisher(node, "odom", "odom", "pelvis", tf=True)
    pose = np.array([1.0, 2.0, 3.0]), np.array([0.1, 0.7, 0.5, -0.5])
    publisher.publish(
        Time(sec=7), PelvisMotion(*pose, np.zeros(3), np.zeros(3), (1, 2, 3, 4, 5, 6))
    )
    (tf,) = sent["/tf"].transforms
    assert (tf.header.frame_id, tf.child_frame_id, tf.header.stamp.sec) == ("odom", "pelvis", 7)
    shift, turn = tf.transform.translation, tf.transform.rotation
    assert (shift.x, shift.y, shift.z) == (1, 2, 3)
    assert (turn.w, turn.x, turn.y, turn.z) == (0.1, 0.7, 0.5, -0.5)
    assert (sent["odom"].pose.covariance.reshape(6, 6) == np.diag([1, 2, 3, 4, 5, 6])).all()
