"""Makes the robot walk as a ROS user would, in namespace /g1, and prints what it saw."""

import json

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped, Vector3
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

rclpy.init()
node, last = rclpy.create_node("user", namespace="g1"), {}
for kind, topic in (
    (JointState, "joint_states"),
    (Imu, "imu"),
    (Odometry, "odom"),
    (Odometry, "adp_bridge/ground_truth"),
    (String, "adp_control/mode"),
    (DiagnosticArray, "diagnostics"),
):
    node.create_subscription(kind, topic, lambda m, topic=topic: last.update({topic: m}), 10)
cmd_vel = node.create_publisher(TwistStamped, "cmd_vel", 10)
push = node.create_publisher(Vector3, "adp_bridge/push", 10)
shove = node.create_publisher(String, "adp_bridge/shove", 10)
gantry = node.create_publisher(String, "adp_bridge/gantry", 10)
clients = {}


def until(condition):
    while not condition():
        rclpy.spin_once(node, timeout_sec=0.1)


def call(name, kind=Trigger, **fields):
    if name not in clients:
        clients[name] = node.create_client(kind, f"adp_control/{name}")
    clients[name].wait_for_service()
    answer = clients[name].call_async(kind.Request(**fields))
    until(answer.done)
    return answer.result()


until(lambda: len(last) == 6 and last["adp_control/mode"].data == "passive")
seen = {"early_walk": call("walk").message, "stood": call("stand").success}
while not call("walk").success:
    stamp = last["odom"].header.stamp.sec
    until(lambda stamp=stamp: last["odom"].header.stamp.sec != stamp)
forward = TwistStamped(twist=Twist(linear=Vector3(x=0.5)))
timer = node.create_timer(0.05, lambda: cmd_vel.publish(forward))
until(lambda: last["odom"].pose.pose.position.x > 0.6)
seen |= {
    "mode": last["adp_control/mode"].data,
    "true_x": last["adp_bridge/ground_truth"].pose.pose.position.x,
    "variances": [last["odom"].pose.covariance[0], last["odom"].twist.covariance[35]],
    "height": last["odom"].pose.pose.position.z,
    "joints": list(last["joint_states"].name),
    "frames": [last["imu"].header.frame_id, last["odom"].child_frame_id],
}
until(lambda: push.get_subscription_count() and shove.get_subscription_count())
timer.cancel()
aside = last["odom"].pose.pose.position.y
shove.publish(String(data="{force: 9, direction: left}"))
shove.publish(String(data="{force: 200, duration: 0.2, direction: left, at: chest}"))
until(lambda: last["odom"].pose.pose.position.y > aside + 0.1)
push.publish(Vector3(x=-15.0))
until(lambda: last["diagnostics"].status[0].level == b"\x02")
# The attendant hoists a damped robot, and only ropes that are taken off let it reach the floor.
node.create_timer(0.2, lambda: gantry.publish(String(data="release")))
until(lambda: last["adp_bridge/ground_truth"].pose.pose.position.z < 0.25)
(tilt,) = call("describe_parameters", DescribeParameters, names=["limits.walk_tilt"]).descriptors
seen |= {
    "alarm": last["diagnostics"].status[0].message,
    "parameter": [tilt.description, tilt.floating_point_range[0].to_value],
}
print(json.dumps(seen))
