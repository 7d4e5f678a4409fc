"""The sections of a recipe that describe commands, robots, pushes and the gait."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from adp_core import g1
from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD
from adp_core.errors import AdpError
from adp_core.settings import JointName, Settings, one_of
from adp_core.slots import SLOT_NAMES, kind_of
from adp_sim.conditions import REALISTIC

SENSOR_NOISE: dict[str, float] = {
    name: getattr(REALISTIC, name)
    for name in ("gyro_noise", "attitude_noise", "joint_pos_noise", "joint_vel_noise")
}
_JOINT_KINDS = dict.fromkeys(map(kind_of, SLOT_NAMES))
_LARGEST = 1e12
"""Of any number in a recipe, so that it and its square fit a float32."""


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


def _around_zero(bounds: tuple[float, float]) -> tuple[float, float]:
    if not bounds[0] <= 0 <= bounds[1]:
        raise ValueError("the range must include zero")
    return bounds


Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
NonNegative = Annotated[float, Field(ge=0, le=_LARGEST)]
Positive = Annotated[float, Field(gt=0, le=_LARGEST)]
Range = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ordered)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
SignedRange = Annotated[tuple[Number, Number], AfterValidator(_around_zero)]
Share = Annotated[float, Field(ge=0, le=1)]
JointKind = Annotated[str, AfterValidator(lambda kind: one_of(kind, _JOINT_KINDS))]


class Section(Settings):
    """The keys that a recipe gives for a mapping are laid over the default ones."""

    @field_validator("*")
    @classmethod
    def _over_defaults(cls, value: object, info: ValidationInfo) -> object:
        default = cls.model_fields[info.field_name or ""].default
        return default | value if isinstance(value, dict) else value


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
    """By `mode_machine`. They must have the same joints, such as [4, 10] or [6, 12, 14, 16]."""
    hands: g1.Hands = "rubber"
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
    joint_strength: dict[JointName, Annotated[float, Field(gt=0, le=2)]] = Field({})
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

    @property
    def builds(self) -> list[Build]:
        return [g1.build_of(variant, self.hands) for variant in self.variants]

    @property
    def build(self) -> Build:
        """The first, with the standard motors, so that actions mean the same on all variants."""
        return self.builds[0].but(motors={kind_of(j.name): j.motor for j in g1.STANDARD.joints})

    @model_validator(mode="after")
    def _check(self) -> "Robots":
        try:
            first, *others = self.builds
        except AdpError as error:
            raise ValueError(str(error)) from None
        for other in (other for other in others if other.joint_names != first.joint_names):
            raise ValueError(
                f"variants {first.variant} and {other.variant} have different joints, so one "
                "policy cannot serve both. Give robots.variants that have the same joints"
            )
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


class Targets(Section):
    """The gait and the effort that the rewards ask for."""

    pelvis_height: Positive = 0.74
    """m, at least. This is a little under the standing pose's."""
    stance_width: Positive = 0.17
    """m between the feet, at least."""
    step_height: Positive = 0.07
    """m, of the sole's lowest point."""
    swing_time: Positive = 0.4
    """s, at most."""
    power: Positive = 1400.0
    """W of positive mechanical power, at most. Spikes above it make the battery cut out."""
    joint_speed: Positive = 18.0
    """rad/s, at most. The knee's motor has lost half of its torque there."""
    lasting_share: Positive = 0.25
    """Of its torque limit, that a joint can hold for good without overheating."""
    lasting_torque: dict[JointKind, Positive] = Field({"ankle_roll": 2.5})
    """N m, for the kinds of joint that heat sooner."""
    posture: dict[JointKind, NonNegative] = (
        {"hip_pitch": 0.1, "hip_roll": 3.0, "hip_yaw": 5.0, "knee": 0.1, "ankle_pitch": 0.1}
        | {"ankle_roll": 1.0, "waist_yaw": 4.0, "waist_roll": 8.0, "waist_pitch": 8.0}
        | {"shoulder_pitch": 0.7, "shoulder_roll": 2.0, "shoulder_yaw": 2.0, "elbow": 1.0}
    )
    """How much it costs each kind of joint to leave its pose."""
