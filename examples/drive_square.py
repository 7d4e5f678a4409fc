"""Drives a square by the node's own odometry, so it works on a simulated and on a real robot.

    adp launch                                   # in one terminal
    python examples/drive_square.py --start      # in another

Without --start it waits until you have the robot walking. On a real one, hold L1 meanwhile.
"""

import argparse
import math
import sys
import time

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from std_msgs.msg import String
from std_srvs.srv import Trigger

SPEED, YAW_RATE = 0.5, 0.8
"""m/s and rad/s, at most."""
GAIN = 3.0
"""Speed for each metre, and yaw rate for each radian, that is left to go."""
NEAR, ALIGNED = 0.1, 0.2
"""m and rad."""
SILENCE = 5.0
"""Seconds without odometry after which it gives up."""

parser = argparse.ArgumentParser(description="Drive a square.")
parser.add_argument("--side", type=float, default=2.0, help="make each side this long, in metres")
parser.add_argument("--start", action="store_true", help="ask for stand and walk first")
args = parser.parse_args()
rclpy.init()
node, heard = rclpy.create_node("square"), {}
node.create_subscription(Odometry, "odom", lambda message: heard.update(odom=message), 1)
node.create_subscription(String, "adp_control/mode", lambda m: heard.update(mode=m.data), 1)
cmd_vel = node.create_publisher(Twist, "cmd_vel", 1)


def next_pose() -> tuple[float, float, float]:
    """x and y in m, and the heading in rad."""
    heard.pop("odom", None)
    deadline = time.monotonic() + SILENCE
    while "odom" not in heard:
        rclpy.spin_once(node, timeout_sec=0.1)
        if time.monotonic() > deadline:
            sys.exit("the node publishes no odometry")
    place, turn = heard["odom"].pose.pose.position, heard["odom"].pose.pose.orientation
    heading = math.atan2(2 * (turn.w * turn.z + turn.x * turn.y), 1 - 2 * (turn.y**2 + turn.z**2))
    return place.x, place.y, heading


def insist(request: str) -> None:
    """Ask once a second until the node accepts."""
    client = node.create_client(Trigger, f"adp_control/{request}")
    client.wait_for_service()
    while True:
        answer = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, answer)
        print(f"{request}: {answer.result().message}")
        if answer.result().success:
            return
        time.sleep(1)


def go_to(goal_x: float, goal_y: float, goal_heading: float) -> None:
    while heard["mode"] == "walk":
        x, y, heading = next_pose()
        dx, dy, turn = goal_x - x, goal_y - y, math.remainder(goal_heading - heading, math.tau)
        distance, twist = math.hypot(dx, dy), Twist()
        if distance < NEAR and abs(turn) < ALIGNED:
            print(f"corner at {x:.2f} {y:.2f}")
            return
        twist.angular.z = max(-YAW_RATE, min(GAIN * turn, YAW_RATE))
        if abs(turn) < ALIGNED:
            speed, bearing = min(GAIN * distance, SPEED), math.atan2(dy, dx) - heading
            twist.linear.x, twist.linear.y = speed * math.cos(bearing), speed * math.sin(bearing)
        cmd_vel.publish(twist)
    sys.exit(f"the robot is in {heard['mode']}")


if args.start:
    insist("stand")
    insist("walk")
print("waiting for walk")
while heard.get("mode") != "walk":
    rclpy.spin_once(node)
x, y, heading = next_pose()
for _ in range(4):
    x, y = x + args.side * math.cos(heading), y + args.side * math.sin(heading)
    go_to(x, y, heading)
    heading += math.pi / 2
cmd_vel.publish(Twist())
