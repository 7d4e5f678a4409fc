"""The G1's builds against the vendor's models, as Pinocchio and MuJoCo read them."""

import mujoco
import numpy as np
import pinocchio as pin
import pytest

from adp_core import g1
from adp_core.errors import AdpError
from adp_core.slots import SLOT_NAMES
from adp_core.urdf import urdf_text
from adp_sim.conditions import Conditions
from adp_sim.model import build_spec
from adp_sim.world import world_spec

EVERY_BUILD = pytest.mark.parametrize("build", g1.BUILDS.values(), ids=g1.BUILDS)


def some_pose(build):
    return 0.4 * np.sin(np.arange(len(build.joints)) + 1.0)


def test_joints_and_limits_are_the_urdfs():
    model = pin.buildModelFromUrdf(str(g1.urdf_path()))
    assert tuple(model.names)[1:] == g1.STANDARD.joint_names == SLOT_NAMES
    np.testing.assert_array_equal(model.lowerPositionLimit, g1.STANDARD.lower)
    np.testing.assert_array_equal(model.upperPositionLimit, g1.STANDARD.upper)
    np.testing.assert_array_equal(model.effortLimit, g1.STANDARD.motors.torque_limit)


@EVERY_BUILD
def test_a_mirrored_pose_mirrors_hands_and_feet(build):
    model = pin.buildModelFromXML(urdf_text(build))
    pose, data, (index, sign) = some_pose(build), model.createData(), build.mirror
    places = []
    for q, side in (pose, 0), (sign * pose[index], 1):
        pin.framesForwardKinematics(model, data, q)
        links = build.foot_links[side], build.hand_links[side]
        places.append(np.array([data.oMf[model.getFrameId(link)].translation for link in links]))
    np.testing.assert_allclose(places[0] * [1, -1, 1], places[1], atol=1e-4)


@EVERY_BUILD
def test_both_libraries_make_the_same_robot_with_only_its_own_joints(build):
    ours, theirs = build_spec(build).compile(), pin.buildModelFromXML(urdf_text(build))
    assert tuple(ours.joint(i).name for i in range(1, ours.njnt)) == build.joint_names
    assert tuple(theirs.names)[1:] == build.joint_names
    assert ours.body_mass.sum() == pytest.approx(build.mass, abs=0.01)
    torques = pin.computeGeneralizedGravity(theirs, theirs.createData(), some_pose(build))
    data = mujoco.MjData(ours)
    data.qpos[7:] = some_pose(build)
    mujoco.mj_forward(ours, data)
    np.testing.assert_allclose(data.qfrc_bias[6:], torques, atol=1e-6)


def test_gains_are_those_used_on_hardware():
    expected = [40.18, 99.1, 40.18, 99.1, 28.5, 28.5]
    np.testing.assert_allclose(g1.STANDARD.stiffness[:6], expected, atol=0.01)


@pytest.mark.parametrize(
    ("conditions", "mass", "hip_torque", "empty_slots"),
    [
        ({"variant": 4}, 32.107, 88, [13, 14, 20, 21, 27, 28]),
        ({"variant": 10}, 32.106, 139, [13, 14, 20, 21, 27, 28]),
        ({"variant": 5, "hands": "dex3"}, 34.394, 88, []),
        ({"variant": 6}, 33.341, 88, [13, 14]),
        ({"variant": 11, "hand_mass": 0.5}, 34.341, 139, []),
        ({"variant": 15}, 33.740, 139, []),
        ({"variant": 18}, 36.730, 139, []),
        ({"mass_scale": 2, "torso_payload": 3}, 69.682, 88, []),
    ],
)
def test_builds_have_the_vendors_figures(conditions, mass, hip_torque, empty_slots):
    conditions = Conditions(**conditions)
    model = world_spec(conditions).compile()
    assert model.body_mass.sum() == pytest.approx(mass, abs=0.003)
    assert model.actuator_forcerange[0, 1] == hip_torque
    assert sorted(set(range(29)) - set(conditions.build.slots)) == empty_slots


def test_the_23_joint_build_is_the_vendors():
    """The figures are those of the vendor's own models, in `some_pose`."""
    build = g1.build_of(4)
    model = pin.buildModelFromXML(urdf_text(build), pin.JointModelFreeFlyer())
    data = model.createData()
    pin.ccrba(model, data, np.r_[0, 0, 0, 0, 0, 0, 1, some_pose(build)], np.zeros(model.nv))
    ends = [model.getJointId(name) for name in ("left_ankle_roll_joint", "right_wrist_roll_joint")]
    # g1_23dof.xml of unitree_mujoco.
    places = [[-0.1089, 0.3353, -0.697], [0.1069, -0.027, 0.113]]
    np.testing.assert_allclose([data.oMi[end].translation for end in ends], places, atol=2e-4)
    # g1_23dof_rev_1_0.urdf of unitree_ros. The other is an earlier revision, with a heavier torso.
    np.testing.assert_allclose(data.com[0], [-0.0206, 0.0489, -0.0826], atol=2e-4)
    np.testing.assert_allclose(np.diag(data.Ig.inertia), [3.4331, 3.0988, 0.5581], atol=2e-4)


def test_builds_that_do_not_exist_are_refused_by_name():
    with pytest.raises(AdpError, match="known ones: 4, 5, 6"):
        g1.build_of(2)
    with pytest.raises(ValueError, match="seven-joint arm"):
        Conditions(variant=4, hands="dex3")
