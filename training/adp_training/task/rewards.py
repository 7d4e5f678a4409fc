"""The terms of the task reward and of the regularisation.

To add one, write a function here and give it a weight of the same name in `config.Rewards`. A term
returns one number for each environment. Terms that `calm` multiplies leave a recovery free to use
the whole body.
"""

from torch import Tensor

from adp_training.task.motion import Motion

STEP_HEIGHT = 0.07
"""m, of the sole's lowest point."""
POWER_BUDGET = 1400.0
"""W of positive mechanical power."""


def _excess(value: Tensor, limit: float) -> Tensor:
    return (value - limit).clamp_(min=0)


def alive(m: Motion) -> Tensor:
    return (~m.fell).float()


def fall(m: Motion) -> Tensor:
    return m.fell.float()


def velocity(m: Motion) -> Tensor:
    return (m.error_squared / -0.15).exp_()


def velocity_wide(m: Motion) -> Tensor:
    """Still has a slope at 5 m/s."""
    return (m.error_squared.sqrt() / -1.5).exp_()


def velocity_mean(m: Motion) -> Tensor:
    """Sharp, since the sway of each step averages out."""
    error = m.mean_error[:2].square().sum(0).sqrt_()
    return ((error / -0.3).exp_() + (error / -0.1).exp_()) / 2


def yaw_rate(m: Motion) -> Tensor:
    return (m.error[2].square() / -0.5).exp_()


def yaw_rate_mean(m: Motion) -> Tensor:
    return (m.mean_error[2].abs() / -0.2).exp_()


def stride(m: Motion) -> Tensor:
    """One foot down and the other well up, for no longer than a step takes."""
    lift = (m.table.sole_height / STEP_HEIGHT).clamp_(0, 1)
    # Shifting the weight earns a part, which leads a standing robot to its first step.
    shifted = (m.load.flip(0).clamp_(max=1) - m.load).clamp_(min=0)
    return ((0.4 + 0.6 * lift) * shifted * (m.air_time < 0.4)).sum(0) * (1 - m.standing)


def stall(m: Motion) -> Tensor:
    """Standing on in spite of a command, which a small one tempts the robot to do."""
    return ((m.stall_time - 0.12) / 0.1).clamp_(0, 1)


def rest(m: Motion) -> Tensor:
    """Both feet share the weight at zero command."""
    return m.resting * (m.load.amin(0) * 4).clamp_(0, 1)


def posture(m: Motion) -> Tensor:
    return m.calm * ((m.table.joint_pos - m.pose).square_() * m.posture_weight).sum(0)


def upright(m: Motion) -> Tensor:
    return m.calm * (m.tilt_squared + m.table.torso_up[:2].square().sum(0)).clamp_(max=0.3)


def crouch(m: Motion) -> Tensor:
    return m.calm * (0.74 - m.table.base_pos[2]).clamp_(0, 0.15)


def low_step(m: Motion) -> Tensor:
    """A foot lands that was hardly lifted."""
    return m.calm * (m.landed * (1 - m.step_height / STEP_HEIGHT).clamp_(min=0)).sum(0)


def heat(m: Motion) -> Tensor:
    """Torque that is held while standing."""
    return m.resting * (m.mean_torque / m.lasting_torque).square_().sum(0).clamp_(max=12)


def overheat(m: Motion) -> Tensor:
    """The part of that torque that comes near what the joint can hold for good."""
    return m.resting * _excess(m.mean_torque.abs() / m.lasting_torque, 0.55).sum(0).clamp_(max=2)


def fidget(m: Motion) -> Tensor:
    return m.resting * m.table.joint_vel.abs().sum(0)


def shuffle(m: Motion) -> Tensor:
    """A step while at rest."""
    return m.resting * m.landed.sum(0)


def action_rate(m: Motion) -> Tensor:
    return (0.4 + 0.6 * m.calm) * (m.actions[0] - m.actions[1]).square_().sum(0)


def action_jerk(m: Motion) -> Tensor:
    return m.calm * (m.actions[0] + m.actions[2]).sub_(m.actions[1], alpha=2).square_().sum(0)


def torque(m: Motion) -> Tensor:
    return (0.3 + 0.7 * m.calm) * (m.table.torque / m.torque_limit).square_().sum(0)


def power(m: Motion) -> Tensor:
    """Spikes of power make the battery cut out."""
    return _excess(m.mean_power[0] / POWER_BUDGET, 1) * 3


def slip(m: Motion) -> Tensor:
    return m.calm * (m.contact * m.table.foot_vel[:, :2].square().sum(1).sqrt_()).sum(0)


def stomp(m: Motion) -> Tensor:
    """Foot force, in body weights: over 2.5 in a recovery and over 1.5 in calm walking."""
    return _excess(m.load + m.calm, 2.5).clamp_(max=4).sum(0)


def joint_limits(m: Motion) -> Tensor:
    return _excess((m.table.joint_pos - m.range_middle).abs_() - m.half_range, -0.04).sum(0)


def joint_speed(m: Motion) -> Tensor:
    return _excess(m.table.joint_vel.abs(), 18).sum(0)


def lean(m: Motion) -> Tensor:
    """Keeps a margin to the tilt at which the controller gives up."""
    return _excess(m.tilt_squared.sqrt(), 0.5).square_()


def self_contact(m: Motion) -> Tensor:
    overlap = m.table.self_overlap
    return (overlap > 0) * (1 + 50 * overlap)


def feet_close(m: Motion) -> Tensor:
    return m.calm * (1 - m.stance[1] / 0.17).clamp_(0, 1)
