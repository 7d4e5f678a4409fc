"""Adversarial motion priors (Peng et al., 2021): the same discriminator on kinematic features."""

from adp_training.features import KINEMATICS
from adp_training.priors import adp


class Prior(adp.Prior):
    FEATURES = KINEMATICS
