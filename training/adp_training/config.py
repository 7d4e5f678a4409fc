"""Everything that a training run can be told. `adp train --print-config` lists it all."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator
from pydantic import NonNegativeFloat as NonNegative
from pydantic import PositiveFloat as Positive

from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_core.g1 import variant_of
from adp_core.settings import JointName, Settings, one_of
from adp_training.priors import prior_kinds


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


def _around_zero(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] <= 0 <= bounds[1]:
        raise ValueError("the range must include zero")
    return bounds


Range = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
SignedRange = Annotated[tuple[float, float], AfterValidator(_around_zero)]
Share = Annotated[float, Field(ge=0, le=1)]
Discount = Annotated[float, Field(gt=0, lt=1)]
Widths = Annotated[
    tuple[Annotated[int, Field(ge=32, le=4096, multiple_of=32)], ...],
    Field(min_length=1, max_length=8),
]


class Commands(Settings):
    forward: SignedRange = (-0.8, 1.6)
    """m/s."""
    left: Annotated[float, Field(ge=0, le=2)] = 0.5
    """m/s, either way."""
    yaw: Annotated[float, Field(ge=0, le=4)] = 1.0
    """rad/s, either way."""
    standing_share: Share = 0.15
    hold: PositiveRange = (3.0, 8.0)
    """Seconds for which a command lasts."""

    @property
    def ranges(self) -> tuple[tuple[float, float], ...]:
        return self.forward, (-self.left, self.left), (-self.yaw, self.yaw)


class Robots(Settings):
    """Each environment draws its own robot and floor, uniformly from these ranges."""

    variants: Annotated[tuple[int, ...], Field(min_length=1)] = (5, 11, 13, 15)
    """By `mode_machine`. For a locked waist: [6, 12, 14, 16]."""
    hand_mass: Range = (0.0, 0.3)
    """kg added to each hand."""
    torso_mass: SignedRange = (-1.0, 3.5)
    """kg added."""
    mass_scale: PositiveRange = (0.93, 1.07)
    """Of each link."""
    torso_shift: NonNegative = 0.025
    """m, of its centre of mass along each axis."""
    gain_scale: PositiveRange = (0.93, 1.07)
    """Of each joint."""
    motor_strength: PositiveRange = (0.83, 1.13)
    """On the gains and torque limits of all motors."""
    joint_strength: dict[JointName, Annotated[float, Field(gt=0, le=2)]] = Field(
        default_factory=dict
    )
    """By joint name: each such joint gets a further factor, between 1 and this."""
    gear_friction: Range = (0.0, 1.3)
    """As a share of the vendor's figures."""
    floor_friction: PositiveRange = (0.4, 1.2)
    floor_softness: Annotated[tuple[Share, Share], AfterValidator(_ordered)] = (0.0, 0.5)
    slope: Annotated[float, Field(ge=0, le=0.5)] = 0.105
    """rad, at most. Half of the floors are level."""
    delay: Range = (0.0, 0.03)
    """s, of commands; at most two control periods."""
    sensor_noise: Range = (0.0, 1.3)
    """As a share of the benchmark's realistic noise."""
    attitude_bias: NonNegative = 0.04
    """rad, at most."""
    gyro_bias: NonNegative = 0.02
    encoder_offset: NonNegative = 0.015

    @model_validator(mode="after")
    def _check(self) -> "Robots":
        try:
            locked = {variant_of(number).locked_waist for number in self.variants}
        except AdpError as error:
            raise ValueError(str(error)) from None
        if len(locked) > 1:
            raise ValueError("one policy cannot serve both locked and free waists")
        if self.delay[1] > 2 * CONTROL_PERIOD:
            raise ValueError(f"delay can be {2 * CONTROL_PERIOD} s at most")
        return self


class Pushes(Settings):
    interval: PositiveRange = (2.6, 4.2)
    """Seconds between two pushes."""
    first_level: NonNegative = 0.8
    """m/s."""
    top_level: NonNegative = 7.0
    testing_share: Share = 0.6
    """Of pushes that are near the level and move it. The rest are smaller."""
    success: Annotated[float, Field(gt=0, lt=1)] = 0.7
    """The level settles where this share of the testing pushes is survived."""
    pace: NonNegative = 10.0
    """A testing push moves its level by pace x (survived - success) / environments, in m/s."""
    force_share: Share = 0.2
    """Of pushes that come as a force on the torso, rather than as a change of velocity."""
    force_duration: PositiveRange = (0.1, 0.3)


class Rewards(Settings):
    """The weight of each term in `task/rewards.py`. Negative ones are penalties."""

    alive: float = 0.5
    fall: float = -20.0
    velocity: float = 0.8
    velocity_wide: float = 0.7
    velocity_mean: float = 1.1
    yaw_rate: float = 0.4
    yaw_rate_mean: float = 0.5
    stride: float = 0.7
    rest: float = 0.7
    stall: float = -1.0
    posture: float = -0.15
    upright: float = -3.0
    crouch: float = -5.0
    low_step: float = -1.0
    heat: float = -0.03
    overheat: float = 0.0
    fidget: float = -0.01
    shuffle: float = -1.0
    action_rate: float = -0.012
    action_jerk: float = -0.004
    torque: float = -0.12
    power: float = -0.5
    slip: float = -0.15
    stomp: float = -0.1
    joint_limits: float = -2.0
    joint_speed: float = -0.02
    lean: float = -10.0
    self_contact: float = -0.5
    feet_close: float = -0.5


class Stage(Settings):
    steps: Range
    """Between these two step counts, the weights move to the given ones."""
    rewards: dict[Annotated[str, AfterValidator(lambda n: one_of(n, Rewards.model_fields))], float]


def _known_kind(kind: str) -> str:
    return one_of(kind, [*prior_kinds(), "none"])


def _known_feature(name: str) -> str:
    from adp_training.features import feature_names  # Needs torch.

    return one_of(name, feature_names())


class PriorSettings(Settings):
    kind: Annotated[str, AfterValidator(_known_kind)] = "adp"
    """The name of a file in `priors/`, or none."""
    features: tuple[Annotated[str, AfterValidator(_known_feature)], ...] = ()
    """Names of functions in `features/`. By default the kind's own."""
    references: Path | None = None
    """A file from `adp reference`. By default the run solves its own."""
    weight: NonNegative = 0.5
    tolerance: Positive = 0.7
    """For `pointwise`: the RMS distance from the references at which the reward is 1 / e."""
    loss: Literal["least_squares", "cross_entropy"] = "least_squares"
    window: Annotated[int, Field(ge=1, le=64)] = 8
    gradient_penalty: NonNegative = 20.0
    hidden: Widths = (128, 64)
    learning_rate: Positive = 3e-4
    updates: Annotated[int, Field(ge=1, le=100)] = 2
    """For each rollout."""
    batch: Annotated[int, Field(ge=1, le=65536)] = 512


class Actor(Settings):
    hidden: Widths = (256, 128)
    traces: Annotated[tuple[Annotated[float, Field(ge=0, lt=1)], ...], Field(max_length=16)] = (
        0.5,
        0.85,
    )
    """The actor remembers running averages of the past, which keep these shares in each step."""
    noise: Positive = 0.8
    """Initial and largest standard deviation of exploration."""
    last_noise: Annotated[float, Field(ge=0.05)] = 0.3
    """That bound falls to this while annealing, which shows the policy how it will act alone."""


class Ppo(Settings):
    rollout: Annotated[int, Field(ge=1, le=1000)] = 8
    """Control steps between updates."""
    epochs: Annotated[int, Field(ge=1, le=100)] = 1
    minibatches: Annotated[int, Field(ge=1, le=1000)] = 8
    critic_hidden: Widths = (128, 128)
    discount: tuple[Discount, Discount] = (0.97, 0.985)
    """At first and after the ramp. A short horizon learns to walk sooner; a recovery takes 2 s."""
    gae_lambda: Share = 0.85
    clip: Positive = 0.2
    entropy: NonNegative = 0.012
    target_kl: Positive = 0.025
    """The actor's learning rate adapts to it."""
    learning_rate: Positive = 2.5e-3
    """The critic's, and the actor's at most."""
    velocity_loss: NonNegative = 0.5
    """Weight of a side task: the actor estimates its centre of mass's velocity."""
    annealing: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The last share of the run, in which learning rates and the entropy bonus fall."""


class TrainConfig(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    steps: Annotated[int, Field(ge=1)] = 20_000_000
    """Control steps, over all environments."""
    environments: Annotated[int, Field(ge=1, le=131072)] = 2048
    engine: Literal["native", "mujoco"] = "native"
    threads: Annotated[int, Field(ge=0, le=1024)] = 0
    """0 takes every core."""
    ramp: Annotated[int, Field(ge=1)] = 10_000_000
    """Steps over which the rewards' weights and the discount reach their full values."""
    commands: Commands = Commands()
    robots: Robots = Robots()
    pushes: Pushes = Pushes()
    rewards: Rewards = Rewards()
    stages: Annotated[tuple[Stage, ...], Field(max_length=32)] = ()
    """Later changes to `rewards`, applied in this order."""
    prior: PriorSettings = PriorSettings()
    second_prior: PriorSettings = PriorSettings(kind="none")
    """Its reward is added. It shares the first one's references."""
    actor: Actor = Actor()
    ppo: Ppo = Ppo()

    @property
    def steps_per_iteration(self) -> int:
        return self.environments * self.ppo.rollout

    @property
    def priors(self) -> dict[str, PriorSettings]:
        """Those that are in use, by key."""
        both = {"prior": self.prior, "second_prior": self.second_prior}
        return {key: prior for key, prior in both.items() if prior.kind != "none"}

    @model_validator(mode="after")
    def _check(self) -> "TrainConfig":
        if self.second_prior.references:
            raise ValueError("both priors use prior.references; leave out second_prior.references")
        if self.steps_per_iteration % self.ppo.minibatches or self.steps_per_iteration < 2:
            raise ValueError("ppo.minibatches must divide environments x ppo.rollout")
        return self
