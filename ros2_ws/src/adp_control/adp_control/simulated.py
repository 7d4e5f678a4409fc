"""Which simulated robot the launch arguments ask for."""

from adp_control.arguments import Arguments
from adp_core.policy import Policy
from adp_experiments.scenario import Scenario, load_scenario
from adp_sim.conditions import NOMINAL, Conditions, load_conditions


def simulated(arguments: Arguments) -> tuple[Scenario | None, Conditions, Policy]:
    scenario = load_scenario(arguments.scenario) if arguments.scenario else None
    own = scenario.conditions if scenario else NOMINAL
    conditions = load_conditions(arguments.conditions) if arguments.conditions else own
    named = scenario or "variant" in conditions.model_fields_set
    variant = arguments.variant or (conditions.variant if named else None)
    policy = Policy.load(arguments.policy or None, variant)
    chosen = [f"variant={variant or policy.variants[0]}"]
    return scenario, load_conditions(conditions, chosen), policy
