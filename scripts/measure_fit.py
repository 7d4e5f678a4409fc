"""Measures how well adp report fits simulated robots whose faults it is not told.

python scripts/measure_fit.py results/fit.json
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from adp_core.files import write_files
from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_benchmark
from adp_experiments.logs import sessions
from adp_experiments.logs.analysis import Analysis, analyse
from adp_experiments.logs.statistics import SuccessCurve
from adp_experiments.results import identify, to_json
from adp_sim.conditions import REALISTIC, Conditions
from adp_sim.world import PHYSICS_STEP

PUSHES = 10


def fit(policy: Policy, rng: np.random.Generator, true: Conditions) -> Analysis:
    """From a minute's log, in which all torques share one error of scale, and each has a bias."""
    scenario, (scale, bias) = (
        sessions.fitting_session(rng, true, PUSHES),
        sessions.torque_errors(rng),
    )
    with tempfile.TemporaryDirectory() as folder:
        exact, misread = Path(folder, "exact.mcap"), Path(folder, "misread.mcap")
        sessions.record(policy, scenario, exact, hanging=False)
        sessions.as_from_a_robot(exact, misread, scale[0], bias)
        return analyse(misread, mass=sessions.weighed_mass(true))


def errors(analysis: Analysis, true: Conditions) -> dict:
    actuation, (torso, hand) = analysis.fit.actuation, analysis.fit.added_masses
    delay = round((true.delay + true.sensor_delay) / PHYSICS_STEP) * PHYSICS_STEP
    found = {
        "delay_ms": 1e3 * abs(actuation.delay.value - delay),
        "torso_kg": abs(torso.value - true.torso_payload),
        "hand_kg": abs(hand.value - true.hand_mass),
    }
    for kind in ("strength", "damping", "friction"):
        factors = true.for_each_joint(getattr(true, f"joint_{kind}"))
        pairs = zip(actuation.joints, factors, strict=True)
        told = [(fitted, factor) for joint, factor in pairs if (fitted := getattr(joint, kind))]
        percents = [100 * abs(fitted.value / factor - 1) for fitted, factor in told]
        found[kind] = {
            "not_told": [joint.name for joint in actuation.joints if not getattr(joint, kind)],
            "told": len(told),
            "in_interval": sum(bool(fitted.low < factor < fitted.high) for fitted, factor in told),
            "median_percent": float(np.median(percents)),
            "worst_percent": float(max(percents)),
        }
    recovered = [r for r in analysis.pushes if r.unfitted and r.trial.success]
    gaps = np.mean([(r.gap_to(r.unfitted), r.gap_to(r.simulated)) for r in recovered], axis=0)
    return found | {"gap_before_and_after_mps": gaps.tolist()}


def j80(policy: Policy, conditions: Conditions, seed: int, args: argparse.Namespace) -> dict:
    """N s: on the benchmark's grid, and from a curve through the same trials."""
    settings = BenchSettings(push="chest", search=True, trials=args.trials, seed=seed)
    result = run_benchmark(policy, conditions, settings, workers=args.workers)
    trials = [
        (level.size, number < level.success.survived)
        for level in result.levels
        for number in range(level.success.trials)
    ]
    rates = {level.size: level.success.rate for level in result.levels}
    return {
        "grid": result.j80,
        "curve": SuccessCurve(*zip(*trials, strict=True)).j80,
        "rates": rates,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--robots", type=int, default=4)
    parser.add_argument("--trials", type=int, default=6, help="for each of 8 directions and size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    args, policy, robots = parser.parse_args(), Policy.load(), []
    for number in range(args.robots):
        rng = np.random.default_rng([args.seed, 2, number])
        true = sessions.hidden_robot(rng)
        analysis = fit(policy, rng, true)
        # The two have their own seeds, since a real robot shares no noise with its simulation.
        both = {"true": (true, 1), "predicted": (analysis.conditions, 2)}
        limits = {name: j80(policy, *given, args) for name, given in both.items()}
        robots.append(errors(analysis, true) | {"j80_Ns": limits})
        print(to_json(robots[-1]), flush=True)
    results = {"policy": identify(policy), "seed": args.seed, "robots": robots}
    write_files(
        {
            args.output: to_json(results | {"j80_unfitted_Ns": j80(policy, REALISTIC, 2, args)})
            + "\n"
        }
    )


if __name__ == "__main__":
    main()
