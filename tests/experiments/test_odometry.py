"""The live odometry against MuJoCo's truth, and the log's views against other readers."""

import dataclasses
import math

import mujoco
import numpy as np
import pinocchio as pin
import pytest
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from adp_core import g1
from adp_core.kinematics import kinematics_of
from adp_core.odometry import Odometer
from adp_core.policy import Policy
from adp_core.state import ImuReadings
from adp_experiments.evaluation.drift import Course
from adp_experiments.scenario import Scenario
from adp_experiments.scenario_run import ScenarioRun
from adp_experiments.sim2sim import run_scenario
from adp_hardware import wire
from adp_sim.conditions import REALISTIC
from adp_sim.model import SOLE_GEOMS
from adp_sim.push import Push
from adp_sim.robot import SimRobot


def test_it_drifts_under_three_percent_and_knows_its_error():
    drift = Course(Policy.load(), REALISTIC, seed=1).straight(4)
    assert not drift.fell and drift.worst < 0.03 * 4 and drift.deviations < 4


def test_it_follows_a_shove():
    drift = Course(Policy.load(), REALISTIC, seed=2).shove(
        Push(direction="left", force=300, duration=0.2)
    )
    assert not drift.fell and drift.worst < 0.5


def test_it_stays_put_while_the_robot_hangs_stands_up_and_is_lowered():
    events = [{"at": 0.3, "request": "stand"}, {"at": 1.5, "gantry": "lower"}]
    scenario = Scenario(duration=3, events=events, conditions=REALISTIC)
    run = ScenarioRun(Policy.load(), scenario, None, hanging=True)
    run.odometer = Odometer()
    while run.robot.time < scenario.duration:
        list(run.period(run.due()))
    assert run.motion.position == pytest.approx(run.robot.position, abs=0.08)


def test_the_soles_are_where_mujoco_has_them():
    robot, rng = SimRobot(), np.random.default_rng(0)
    robot.data.qpos[3:] = rng.normal(size=len(robot.data.qpos) - 3)
    robot.data.qpos[3:7] /= np.linalg.norm(robot.data.qpos[3:7])
    mujoco.mj_kinematics(robot.model, robot.data)
    soles = kinematics_of(robot.build).soles(robot.quaternion, robot.data.qpos[7:19])
    centres = np.array([[robot.data.geom(name).xpos for name in foot] for foot in SOLE_GEOMS])
    apart = np.linalg.norm((soles + robot.position)[:, :, None] - centres[:, None], axis=-1)
    assert apart.min(axis=2) == pytest.approx(0.005, abs=1e-5)  # The spheres' radius.


def test_bad_numbers_gaps_and_a_hanging_robot_do_not_move_it():
    build, odometer, state = g1.STANDARD, Odometer(), SimRobot().sense()
    state = dataclasses.replace(state, accelerometer=np.array([0.5, 0.0, 9.81]))
    for step in range(500):
        state = dataclasses.replace(state, tick=(2**32 - 1000 + 20 * step) % 2**32)
        broken = dataclasses.replace(state, accelerometer=np.full(3, math.nan))
        recent = wire.imu_readings([*map(wire.encode_state, (state, broken)), b"short"])
        assert odometer.update(build, broken, recent) is None
        motion = odometer.update(build, state, recent)
    assert recent.tick.tolist() == [state.tick] * 2 and recent.accelerometer[0, 0] == 0.5
    assert odometer.update(build, state, recent) is None
    rebooted = odometer.update(build, dataclasses.replace(state, tick=0), ImuReadings.of([state]))
    assert np.abs(motion.position[:2]).max() < 0.1
    assert rebooted.position == pytest.approx(motion.position)


@pytest.mark.parametrize("variant", [5, 4])
def test_a_logs_transforms_and_description_agree_in_pinocchio(tmp_path, variant):
    events = [{"at": 0, "request": "stand"}]
    scenario = Scenario(duration=0.4, events=events, conditions=REALISTIC.but(variant=variant))
    run_scenario(Policy.load(variant=variant), scenario, log=tmp_path / "run.mcap")
    last, ros = {}, get_typestore(Stores.ROS2_JAZZY)
    with AnyReader([tmp_path / "run.mcap"]) as reader:
        for connection, stamp, data in reader.messages():
            message = last[connection.topic] = reader.deserialize(data, connection.msgtype)
            if connection.topic in ("/tf", "/tf_static", "/joint_states"):
                assert bytes(ros.serialize_cdr(message, connection.msgtype)) == data
            if connection.topic == "/joint_states":
                assert message.header.stamp.sec * 10**9 + message.header.stamp.nanosec == stamp
    description, joints = last["/robot_description"].data, last["/joint_states"]
    assert "<cylinder" in description and "<mesh" not in description
    model = pin.buildModelFromXML(description)
    data, angles = model.createData(), dict(zip(joints.name, joints.position, strict=True))
    pin.framesForwardKinematics(model, data, np.array([angles[name] for name in model.names[1:]]))
    base, *others = last["/tf"].transforms + last["/tf_static"].transforms
    assert (base.header.frame_id, base.child_frame_id) == ("odom", "pelvis")
    assert len(others) == description.count("<joint ")
    for tf in others:
        parent, child = (
            data.oMf[model.getFrameId(n)] for n in (tf.header.frame_id, tf.child_frame_id)
        )
        shift, turn = tf.transform.translation, tf.transform.rotation
        logged = pin.XYZQUATToSE3([shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w])
        assert logged.homogeneous == pytest.approx(parent.actInv(child).homogeneous, abs=1e-9)
