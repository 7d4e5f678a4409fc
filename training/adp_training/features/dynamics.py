"""The paper's features, in the heading frame. They say nothing about joints."""

from torch import Tensor

from adp_training.features import feature
from adp_training.snapshot import CONTACT_SHARE, Snapshot


@feature(0.7, 0.4, 0.25)
def com_velocity(s: Snapshot) -> Tensor:
    return s.in_heading(s.com_vel)


@feature(1.5, 1.5, 0.8)
def momentum(s: Snapshot) -> Tensor:
    return s.in_heading(s.momentum)


@feature(20.0, 20.0)
def momentum_rate(s: Snapshot) -> Tensor:
    return s.in_heading(s.momentum_rate)[:2]


@feature(*(0.2, 0.2, 0.55) * 2)
def foot_force(s: Snapshot) -> Tensor:
    return s.in_heading(s.foot_load).flatten(0, 1)


@feature(0.5, 0.5)
def contact(s: Snapshot) -> Tensor:
    return (s.foot_load[:, 2] > CONTACT_SHARE).float()


@feature(0.7, 0.4, 0.8)
def command(s: Snapshot) -> Tensor:
    return s.command


@feature(0.5, 0.5, 0.8)
def error(s: Snapshot) -> Tensor:
    return s.error
