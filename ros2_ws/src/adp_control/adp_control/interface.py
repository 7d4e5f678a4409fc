"""The control node's topics and services. They run on ROS's thread."""

import math
import time
from array import array
from collections import deque
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from adp_control.console import Console
from adp_control.ros import LATCHED, MARKS, NEWEST
from adp_control.status import Status, describe
from adp_core.state import Event, Request
from adp_hardware.link import Link
from adp_hardware.loop import ControlLoop, Step
from adp_hardware.sim_link import SimLink
from adp_recording.recorder import Recorder

_DEPTH = 10
"""Publishers are reliable, to fit any subscriber, and overwrite what a slow one has not read."""
_BACKLOG = 500
_LIVE_PERIOD, _DIAGNOSTICS_PERIOD, _PLAIN_PERIOD = 0.2, 1.0, 10.0


class Interface:
    def __init__(self, node: Node, console: Console, recorder: Recorder, link: Link) -> None:
        self._node, self._console, self._recorder, self._link = node, console, recorder, link
        self._log_failed = False
        self._status = Status()
        self._steps: deque[Step] = deque(maxlen=_BACKLOG)
        self._replies: deque[tuple[Future, Event]] = deque()
        self._wake = node.create_guard_condition(self._catch_up)
        self._joints = node.create_publisher(JointState, "joint_states", _DEPTH)
        self._imu = node.create_publisher(Imu, "imu", _DEPTH)
        self._diagnostics = node.create_publisher(DiagnosticArray, "diagnostics", _DEPTH)
        self._mode = node.create_publisher(String, "~/mode", LATCHED)
        self._joint_message = JointState()
        self._imu_message = Imu()
        self._shown_at = self._published = -math.inf
        node.create_subscription(String, "~/mark", self._mark, _DEPTH)
        node.create_timer(_DIAGNOSTICS_PERIOD, self._report)

    def accept(self, loop: ControlLoop, services: str, cmd_vel: str) -> None:
        """Take requests under the prefix `services`, and velocities from the topic `cmd_vel`."""

        def steer(twist: Twist) -> None:
            loop.steer((twist.linear.x, twist.linear.y, twist.angular.z))

        self._node.create_subscription(Twist, cmd_vel, steer, NEWEST)
        for request in Request:
            self._node.create_service(
                Trigger,
                f"{services}/{request.value}",
                self._server(loop, request),
                callback_group=ReentrantCallbackGroup(),
            )

    def accept_marks(self, link: SimLink, topic: str) -> None:
        """Take a scenario's labels. The simulation waits until `link` has counted each."""

        def mark(label: String) -> None:
            self._mark(label)
            link.marks += 1

        self._node.create_subscription(String, topic, mark, MARKS)

    def observe(self, step: Step) -> None:
        """For the control thread: hands a step over, and never waits."""
        for event in step.events:
            self._console.say(describe(event))
        self._steps.append(step)
        self._wake.trigger()

    def record(self, step: Step) -> None:
        """For the control thread too."""
        if label := self._recorder.step(
            step.state, step.inputs, step.now, step.command, step.latency
        ):
            self._console.say(f"marked: {label}")

    def tell(self, event: Event) -> None:
        """For any thread: pass on an event that is not the controller's."""
        self._console.say(describe(event))
        self._recorder.event(event)

    def _mark(self, label: String) -> None:
        self._recorder.mark(label.data)
        self._console.say(f"marked: {label.data!r:.80}")

    def _server(self, loop: ControlLoop, request: Request) -> Callable:
        async def serve(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            answer = Future(executor=self._node.executor)

            def reply(event: Event) -> None:
                self._replies.append((answer, event))
                self._wake.trigger()

            loop.request(request, reply)
            event = await answer
            response.success, response.message = event.kind == "accepted", event.message
            return response

        return serve

    def _catch_up(self) -> None:
        while self._replies:
            answer, event = self._replies.popleft()
            answer.set_result(event)
            self._wake.trigger()  # The waiting service goes on in the next turn.
        step = None
        while self._steps:
            first, step = self._status.step is None, self._steps.popleft()
            self._status.add(step)
            if first or step.events:
                self._report()
        if step is not None:
            self._publish_state(step)
        self._show()

    def _show(self) -> None:
        console, now = self._console, time.monotonic()
        if now - self._shown_at >= (_LIVE_PERIOD if console.live else _PLAIN_PERIOD):
            self._shown_at = now
            (console.show if console.live else console.say)(self._status.line())

    def _publish_state(self, step: Step) -> None:
        state, joints, imu = step.state, self._joint_message, self._imu_message
        if state.time == self._published:
            return
        self._published = state.time
        age = Duration(seconds=step.now - state.time + step.latency)
        joints.header.stamp = imu.header.stamp = (self._node.get_clock().now() - age).to_msg()
        build, slots = step.build, step.build.slots
        joints.name, imu.header.frame_id = build.joint_names, build.imu_link
        joints.position = array("d", state.joint_pos[slots])
        joints.velocity = array("d", state.joint_vel[slots])
        joints.effort = array("d", state.joint_torque[slots])
        self._joints.publish(joints)
        turn, rate, force = imu.orientation, imu.angular_velocity, imu.linear_acceleration
        turn.w, turn.x, turn.y, turn.z = state.quaternion.tolist()
        rate.x, rate.y, rate.z = state.gyro.tolist()
        force.x, force.y, force.z = state.accelerometer.tolist()
        self._imu.publish(imu)

    def _report(self) -> None:
        step, problem = self._status.step, self._recorder.problem
        if problem and not self._log_failed:
            self._log_failed = True
            self._console.say(f"WARNING log: {problem}")
        values = self._status.values()
        values |= {"corrupt states": str(self._link.corrupt), "log": problem or "recording"}
        level, message = DiagnosticStatus.OK, values["mode"]
        if step is None:
            level = DiagnosticStatus.STALE
        elif step.alarm is not None:
            level = DiagnosticStatus.ERROR if step.alarm.kind == "trip" else DiagnosticStatus.WARN
            others = [text for text in step.obstacles if text not in step.alarm.message]
            message = "; ".join([describe(step.alarm), *others])
        elif warning := "; ".join(step.obstacles) or problem:
            level, message = DiagnosticStatus.WARN, warning
        if step is not None:
            self._mode.publish(String(data=step.mode.value))
        status = DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name()}: controller",
            message=message,
            hardware_id=f"G1 variant {step.state.variant}" if step else "G1",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(report)
