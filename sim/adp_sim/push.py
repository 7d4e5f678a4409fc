"""A horizontal push on the robot."""

from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from adp_core import g1
from adp_core.build import Build, Point
from adp_core.settings import Settings
from adp_core.slots import SLOT_NAMES

DIRECTIONS = {"forward": 0.0, "left": 90.0, "backward": 180.0, "right": 270.0}
"""Where a push sends the robot, in degrees anticlockwise from its heading."""
MAX_DV = 20.0
MAX_DURATION = 5.0
MIN_DURATION = 0.002
REFERENCE_MASS = g1.STANDARD.mass
"""kg. A change of velocity is quoted as the impulse that gives it to this mass, on every build."""
BODIES = (
    g1.STANDARD.base_link,
    g1.STANDARD.torso_link,
    *(name.replace("_joint", "_link") for name in SLOT_NAMES if name != "waist_pitch_joint"),
)
PushPoint = Literal["chest", "left_shoulder", "right_shoulder", "left_shin", "right_shin"]


def parse_direction(value: Any) -> float:
    """Degrees from 0 up to 360, for a number of degrees or a name in `DIRECTIONS`."""
    try:
        degrees = DIRECTIONS[value] if value in DIRECTIONS else float(str(value)) % 360
    except (TypeError, ValueError):
        degrees = -1.0
    if not degrees >= 0:
        raise ValueError(f"a direction is a number of degrees or one of {', '.join(DIRECTIONS)}")
    return degrees


def direction_name(degrees: float) -> str:
    names = {angle: name for name, angle in DIRECTIONS.items()}
    return names.get(degrees, f"{degrees:.0f} deg")


Direction = Annotated[float, pydantic.BeforeValidator(parse_direction)]


class Push(Settings):
    """Either `dv` at once, or `force` for `duration`."""

    direction: Direction
    """Fixed in the world when the push begins."""
    dv: float = Field(default=0.0, ge=0, le=MAX_DV)
    """m/s added to the velocity of the whole robot."""
    force: float = Field(default=0.0, ge=0)
    """N, at the point `at` or else at the centre of mass of `body`."""
    duration: float = Field(default=0.0, ge=0, le=MAX_DURATION)
    """Seconds, rounded to physics steps. The force is scaled to keep the impulse."""
    body: str = g1.STANDARD.torso_link
    at: PushPoint = "chest"

    @pydantic.model_validator(mode="after")
    def _check(self) -> "Push":
        given = self.model_fields_set
        at_once = "dv" in given and not (self.force or self.duration)
        lasting = "force" in given and self.duration >= MIN_DURATION and not self.dv
        if not (at_once or lasting):
            raise ValueError(f"give either dv, or force and a duration of {MIN_DURATION} s or more")
        if self.body not in BODIES:
            raise ValueError(f"body '{self.body}' is none of {', '.join(BODIES)}")
        places = (self.body != g1.STANDARD.torso_link) + (self.at != "chest")
        if at_once and places:
            raise ValueError("dv moves the whole robot. To push one body, give force and duration")
        if places > 1:
            raise ValueError("give either at or body")
        if self.impulse > REFERENCE_MASS * MAX_DV:
            raise ValueError(f"the impulse is over {REFERENCE_MASS * MAX_DV:.0f} N s, the limit")
        return self

    @property
    def impulse(self) -> float:
        """N s. That of a `dv` is quoted for `REFERENCE_MASS`."""
        return REFERENCE_MASS * self.dv + self.force * self.duration

    def point(self, build: Build) -> tuple[str, Point]:
        """The link that takes the force, and where: m from its centre of mass, in its frame."""
        side, _, part = self.at.partition("_")
        if part == "shoulder":
            x, y, z = build.shoulder
            return build.torso_link, (x, y if side == "left" else -y, z)
        return build.capsules[self.at].link if part == "shin" else self.body, (0.0, 0.0, 0.0)

    def __str__(self) -> str:
        size = f"{self.force:.0f} N for {self.duration:g} s" if self.force else f"{self.dv:g} m/s"
        where = "" if self.at == "chest" else f" on the {self.at.replace('_', ' ')}"
        return f"{size} {direction_name(self.direction)}{where}"
