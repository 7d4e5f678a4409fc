import numpy as np

from adp_sim.falls import FALL, FallLimits


def test_one_robot_and_a_batch_are_judged_alike_and_a_margin_comes_sooner():
    height = np.array([0.7, 0.31, 0.29, np.nan, 0.7, 0.7, 0.7, 0.7])
    up_z = np.array([1, 1, 1, 1, 0.61, 0.59, -1, 1])
    contact = np.arange(8) == 7
    expected = [False, False, True, True, False, True, True, True]
    assert FALL.fallen(height, up_z, contact).tolist() == expected
    assert list(map(FALL.fallen, height.tolist(), up_z.tolist(), contact.tolist())) == expected
    assert FallLimits(0.33, 0.78).fallen(height, up_z, contact).tolist() == [False] + [True] * 7
