"""All that must hold before a real robot is taken over: preflight, and a policy that is fit."""

from dataclasses import dataclass

from adp_core.control_settings import ControlSettings
from adp_core.policy import Policy
from adp_experiments import fitness
from adp_hardware import preflight
from adp_hardware.bus import Bus
from adp_hardware.switcher import Switcher


@dataclass(frozen=True)
class Clearance:
    checks: list[preflight.PreflightCheck]
    heard: preflight.Heard
    policy: Policy
    """The one that was given, or else the shipped one for the robot's variant."""


def clear(
    bus: Bus, switcher: Switcher, policy: Policy | None, settings: ControlSettings
) -> Clearance:
    heard = preflight.listen(bus, switcher)
    policy = policy or Policy.load(variant=heard.variant)
    checks = preflight.judge(heard, policy, settings)
    if heard.variant in policy.variants:
        where = f"the scenario `gentle` in MuJoCo, on variant {heard.variant}"
        failure = fitness.unfit(policy, heard.variant)
        advice = f"Watch it: adp sim2sim --scenario gentle --set variant={heard.variant} --policy"
        problem = failure and f"it fails {where} ({failure})"
        checks.append(preflight.check("policy", problem, f"{advice} FILE", f"it passes {where}"))
    return Clearance(checks, heard, policy)
