"""What a log tells of the robot itself, and the simulator's conditions that follow from it."""

from dataclasses import dataclass

import numpy as np

from adp_core.build import Build
from adp_core.constants import Array
from adp_experiments.logs.actuation import Actuation, Fitted, estimate_actuation
from adp_experiments.logs.calibration import LIGHTEST, Calibration
from adp_experiments.logs.estimate import Estimate
from adp_experiments.logs.signals import PERIOD
from adp_recording.arrays import Recording
from adp_sim.conditions import Conditions

_SAME = 0.05
"""A factor that is this near to 1 is not written down."""
_HEAVIER, _MISREAD = 1.08, 0.25
"""The multiple of the expected mass, and the error of the torques' scale, that call for a check."""
_SURE = {"strength": 1.5, "damping": 1.5, "friction": 1.0}
"""A joint differs from the rest if it is further off than this many half intervals. Of 29 sound
motors, one or two would leave a 95 % interval by chance."""
_MASS_ERRORS = (0.4, 0.04)
"""kg in the torso and in each hand: standard deviations for what the model leaves out."""


@dataclass(frozen=True)
class RobotFit:
    build: Build
    span: tuple[float, float]
    """Seconds: the part of the log that it is from."""
    stepping: float
    """Seconds there in which the robot stood on one foot."""
    calibration: Calibration
    actuation: Actuation | None

    @classmethod
    def of(cls, recording: Recording, estimate: Estimate) -> "RobotFit":
        span = float(estimate.time[0]), float(estimate.time[-1])
        actuation = estimate_actuation(recording, estimate)
        return cls(estimate.build, span, stepping_time(estimate), estimate.calibration, actuation)

    @property
    def torque_scale(self) -> float:
        """Reported over true torque, in the legs."""
        return 1 / self.calibration.leg_gain(self.build)

    @property
    def apparent_mass(self) -> float:
        """kg that the legs' torques account for, as they are reported."""
        return self.calibration.mass * self.torque_scale

    @property
    def added_masses(self) -> list[Fitted]:
        """kg in the torso, and in each hand."""
        errors = np.hypot(self.calibration.mass_errors[1:], _MASS_ERRORS)
        return list(map(Fitted.normal, self.calibration.masses[1:], errors))

    def problems(self, base: Conditions, weighed: bool) -> list[str]:
        """Where the torques and the mass disagree."""
        own, scale, apparent = self.build.mass, self.torque_scale, self.apparent_mass
        expected = own * base.mass_scale + base.torso_payload + 2 * base.hand_mass
        found, advice = (
            f"the legs' torques account for {apparent:.1f} kg",
            "Weigh the robot, and give --mass",
        )
        if weighed:
            advice = "Check --mass, and that the rope was slack"
            return [f"{found}, not {self.calibration.mass:g}. {advice}"] * (
                abs(scale - 1) > _MISREAD
            )
        if apparent < LIGHTEST * own:
            return [
                f"{found}, so they read {1 - scale:.0%} low, or the rope carried the rest. They "
                f"were scaled to the build's {own:.1f} kg, and impulses are as unsure. {advice}"
            ]
        if apparent > _HEAVIER * expected:
            return [
                f"{found}, where {expected:.1f} were expected. Unless the robot carries that much, "
                f"they and all impulses read {apparent / expected - 1:.0%} high. {advice}"
            ]
        return []

    def conditions(self, base: Conditions) -> Conditions | None:
        """`base`, with all that the log tells in place of its own values.

        None without control steps. A mass that `base` adds to the torso or the hands is kept.
        """
        if (actuation := self.actuation) is None:
            return None
        torso, hand = (round(mass.value, 2) if mass.low > 0 else 0.0 for mass in self.added_masses)
        torso, hand = base.torso_payload or min(torso, 30), base.hand_mass or min(hand, 5)
        links = (self.calibration.mass - torso - 2 * hand) / self.build.mass
        joints, delay = actuation.joints, actuation.delay
        strengths = [joint.strength.value for joint in joints if joint.strength] or [1.0]
        common = float(np.clip(np.median(strengths), 0.1, 2))
        common = round(common, 2) if abs(common - 1) > _SAME else 1.0
        frictions = [joint.friction.value for joint in joints if joint.friction]
        rubbing = bool(np.median(frictions) > 0.25) if frictions else base.gear_friction

        base = base.but(variant=self.build.variant)

        def factors(kind: str, usuals: Array | float, most: float) -> dict[str, float]:
            """Those that differ from the usual one, over it. One that is not told is `base`'s."""
            found, names = dict(getattr(base, f"joint_{kind}")), self.build.joint_names
            for joint in joints:
                usual = float(np.broadcast_to(usuals, len(names))[names.index(joint.name)])
                if fitted := getattr(joint, kind):
                    found.pop(joint.name, None)
                    factor, doubt = fitted.value / usual, (fitted.high - fitted.value) / usual
                    if abs(factor - 1) > max(_SAME, _SURE[kind] * doubt):
                        found[joint.name] = round(min(max(factor, 0.0), most), 2)
            return found

        return base.but(
            mass_scale=round(min(max(links, 0.5), 2), 3),
            torso_payload=torso,
            hand_mass=hand,
            delay=round(max(delay.value - base.sensor_delay, 0), 3) if delay else base.delay,
            motor_strength=common,
            joint_strength=factors("strength", common, 2),
            joint_damping=factors("damping", base.linkage_factors, 10),
            gear_friction=rubbing,
            joint_friction=factors("friction", 1, 10) if rubbing else {},
        )


def stepping_time(estimate: Estimate) -> float:
    """Seconds on one foot. Steps tell more of the robot than standing does."""
    return float((estimate.contacts.sum(axis=1) == 1).sum() * PERIOD)
