"""The scalar formulas, held against SciPy's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from adp_core import frames


@pytest.mark.parametrize("seed", range(5))
def test_attitudes_and_changes_of_frame(seed):
    rng = np.random.default_rng(seed)
    rotation, vector = Rotation.from_quat(rng.normal(size=4)), rng.normal(size=3)
    quaternion, (roll, pitch, yaw) = np.roll(rotation.as_quat(), 1), rotation.as_euler("xyz")
    up = rotation.inv().apply([0, 0, 1])
    assert frames.up_vector(quaternion) == pytest.approx(up)
    assert frames.tilt(quaternion) == pytest.approx(np.arccos(up[2]))
    assert frames.roll_pitch_yaw(quaternion) == pytest.approx((roll, pitch, yaw))
    assert frames.headings_and_tilts(rotation.as_matrix()) == pytest.approx((yaw, np.arccos(up[2])))
    assert frames.in_body_frame(vector, quaternion) == pytest.approx(rotation.inv().apply(vector))
    turned = Rotation.from_euler("z", -yaw).apply(vector)
    assert frames.in_heading_frame(vector, yaw) == pytest.approx(turned[:2])
