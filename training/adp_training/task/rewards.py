"""The terms of the task reward and of the regularisation.

To add one, write a function here and give it a weight of the same name in `config.Rewards`. A term
returns one number for each environment. The recipe's `task.gates` and `task.targets` tune them.
Units are SI, and a `cap` keeps a penalty from making a fall the cheaper way out.
"""

from torch import Tensor

from adp_training.task.motion import Motion


def _excess(value: Tensor, over: float) -> Tensor:
    return (value - over).clamp_(min=0)


def _closeness(error: Tensor, tolerance: float) -> Tensor:
    """1 with no error, and 1/e at `tolerance`."""
    return (error / -tolerance).exp_()


def alive(m: Motion) -> Tensor:
    return (~m.fell).float()


def fall(m: Motion) -> Tensor:
    return m.fell.float()


def velocity(m: Motion) -> Tensor:
    return _closeness(m.error_squared, m.targets.velocity_tolerance)


def velocity_wide(m: Motion) -> Tensor:
    """Still has a slope at 5 m/s."""
    return _closeness(m.error_squared.sqrt(), tolerance=1.5)


def velocity_mean(m: Motion) -> Tensor:
    """Sharp, since the sway of each step averages out."""
    error = m.mean_error[:2].abs()
    return (_closeness(error, tolerance=0.3) + _closeness(error, tolerance=0.1)).sum(0) / 4


def yaw_rate(m: Motion) -> Tensor:
    return _closeness(m.error[2].square(), m.targets.yaw_rate_tolerance)


def yaw_rate_mean(m: Motion) -> Tensor:
    return _closeness(m.mean_error[2].abs(), tolerance=0.2)


def stride(m: Motion, shift_share: float = 0.4) -> Tensor:
    """One foot down and the other well up, for no longer than a step takes."""
    lift = (m.table.sole_height / m.targets.step_height).clamp_(0, 1)
    # Shifting the weight earns a part, which leads a standing robot to its first step.
    shifted = (m.load.flip(0).clamp_(max=1) - m.load).clamp_(min=0)
    earned = (shift_share + (1 - shift_share) * lift) * shifted
    return (earned * (m.air_time < m.targets.swing_time)).sum(0) * (1 - m.standing)


def stall(m: Motion, double_support: float = 0.12, rise_time: float = 0.1) -> Tensor:
    """Standing on in spite of a command, which a small one tempts the robot to do."""
    return ((m.stall_time - double_support) / rise_time).clamp_(0, 1)


def rest(m: Motion, least_load: float = 0.25) -> Tensor:
    """Both feet share the weight at zero command."""
    return m.resting * (m.load.amin(0) / least_load).clamp_(0, 1)


def posture(m: Motion) -> Tensor:
    return ((m.table.joint_pos - m.pose).square_() * m.posture_weight).sum(0)


def upright(m: Motion, cap: float = 0.3) -> Tensor:
    return (m.tilt_squared + m.table.torso_up[:2].square().sum(0)).clamp_(max=cap)


def crouch(m: Motion, cap: float = 0.15) -> Tensor:
    return (m.targets.pelvis_height - m.table.base_pos[2]).clamp_(0, cap)


def low_step(m: Motion) -> Tensor:
    """A foot lands that was hardly lifted."""
    return (m.landed * (1 - m.step_height / m.targets.step_height).clamp_(min=0)).sum(0)


def heat(m: Motion, cap: float = 12) -> Tensor:
    """Torque that is held while standing."""
    return m.resting * (m.mean_torque / m.lasting_torque).square_().sum(0).clamp_(max=cap)


def overheat(m: Motion, near: float = 0.55, cap: float = 2) -> Tensor:
    """The part of that torque that comes near what the joint can hold for good."""
    return m.resting * _excess(m.mean_torque.abs() / m.lasting_torque, near).sum(0).clamp_(max=cap)


def squeeze(m: Motion, newtons: float = 10, cap: float = 9) -> Tensor:
    """The level force with which the feet of a robot at rest push against each other.

    It does no work, but it heats the hips, and makes the feet creep on a floor that gives.
    """
    between = (m.table.foot_force[0, :2] - m.table.foot_force[1, :2]) / (2 * newtons)
    return m.resting * between.square_().sum(0).clamp_(max=cap)


def fidget(m: Motion) -> Tensor:
    return m.resting * m.table.joint_vel.abs().sum(0)


def shuffle(m: Motion) -> Tensor:
    """A step while at rest."""
    return m.resting * m.landed.sum(0)


def action_rate(m: Motion) -> Tensor:
    return (m.actions[0] - m.actions[1]).square_().sum(0)


def action_jerk(m: Motion) -> Tensor:
    return (m.actions[0] + m.actions[2]).sub_(m.actions[1], alpha=2).square_().sum(0)


def torque(m: Motion) -> Tensor:
    return (m.table.torque / m.torque_limit).square_().sum(0)


def power(m: Motion, slope: float = 3) -> Tensor:
    return _excess(m.mean_power[0] / m.targets.power, over=1) * slope


def slip(m: Motion) -> Tensor:
    return (m.contact * m.table.foot_vel[:, :2].square().sum(1).sqrt_()).sum(0)


def stomp(m: Motion, cap: float = 4) -> Tensor:
    """Foot force, in body weights: over 2.5 in a recovery and over 1.5 in calm walking."""
    return _excess(m.load + m.calm, over=2.5).clamp_(max=cap).sum(0)


def joint_limits(m: Motion, margin: float = 0.04) -> Tensor:
    return _excess((m.table.joint_pos - m.range_middle).abs_() - m.half_range, -margin).sum(0)


def joint_speed(m: Motion) -> Tensor:
    return _excess(m.table.joint_vel.abs(), over=m.targets.joint_speed).sum(0)


def lean(m: Motion) -> Tensor:
    """Keeps a margin to the tilt at which the controller gives up."""
    return _excess(m.tilt_squared.sqrt(), over=0.5).square_()


def self_contact(m: Motion, per_metre: float = 50) -> Tensor:
    overlap = m.table.self_overlap
    return (overlap > 0) * (1 + per_metre * overlap)


def feet_close(m: Motion) -> Tensor:
    return (1 - m.stance[1] / m.targets.stance_width).clamp_(0, 1)


def strain(m: Motion, cap: float = 20) -> Tensor:
    """Torque in the joints that heat first."""
    return (m.table.torque * m.strain_weight).square_().sum(0).clamp_(max=cap)


def energy(m: Motion, cap: float = 8) -> Tensor:
    """Positive mechanical power, in hundreds of watts. A command to go fast excuses more of it."""
    return (m.table.power / 100).clamp_(max=cap) * m.leisure


def bounce(m: Motion) -> Tensor:
    return m.table.base_vel[2].square()


def wobble(m: Motion) -> Tensor:
    """The pelvis's rate of roll and pitch."""
    return m.table.base_ang_vel[:2].square().sum(0)


def deviation(m: Motion) -> Tensor:
    """How far the joints that a step does not need are from their pose."""
    joints = m.build.joints_of("hip_roll", "hip_yaw", "waist", "shoulder", "elbow")
    return (m.table.joint_pos - m.pose)[joints].abs_().sum(0)
