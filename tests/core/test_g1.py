"""The G1's description against the vendor's URDF, as Pinocchio and MuJoCo read it."""

import numpy as np
import pinocchio as pin
import pytest

from adp_core import g1
from adp_core.motors import POLICY_STIFFNESS, VARIANTS
from adp_sim.model import build_spec

MODEL = pin.buildModelFromUrdf(str(g1.urdf_path()))


def test_joints_and_limits_are_the_urdfs():
    assert tuple(MODEL.names)[1:] == g1.JOINT_NAMES
    np.testing.assert_array_equal(MODEL.lowerPositionLimit, g1.JOINT_LOWER)
    np.testing.assert_array_equal(MODEL.upperPositionLimit, g1.JOINT_UPPER)
    np.testing.assert_array_equal(MODEL.effortLimit, VARIANTS[5].motors.torque_limit)


def test_a_mirrored_pose_mirrors_hands_and_feet():
    pose, data = np.random.default_rng(0).uniform(-0.5, 0.5, g1.NUM_JOINTS), MODEL.createData()
    places = []
    for q, side in (pose, 0), (g1.MIRROR_SIGN * pose[g1.MIRROR_INDEX], 1):
        pin.framesForwardKinematics(MODEL, data, q)
        links = g1.FOOT_LINKS[side], g1.HAND_LINKS[side]
        places.append(np.array([data.oMf[MODEL.getFrameId(link)].translation for link in links]))
    np.testing.assert_allclose(places[0] * [1, -1, 1], places[1], atol=1e-4)


def test_gains_are_those_used_on_hardware():
    np.testing.assert_allclose(
        POLICY_STIFFNESS[:6], [40.18, 99.1, 40.18, 99.1, 28.5, 28.5], atol=0.01
    )


@pytest.mark.parametrize(
    ("variant", "hands", "mass"), [(5, 0, 33.34), (15, 0, 33.74), (11, 0.5, 34.34)]
)
def test_variants_and_hands_have_their_mass(variant, hands, mass):
    model = build_spec(variant, hand_mass=hands).compile()
    assert model.body_mass.sum() == pytest.approx(mass, abs=0.01)
    assert model.actuator_forcerange[0, 1] == (88 if variant == 5 else 139)
