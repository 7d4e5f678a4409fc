"""Plays the runbook's shutdown many times, under `realistic` conditions and with a shove in it.

python scripts/measure_shutdown.py results/shutdown.json
"""

import argparse
import math
from pathlib import Path

import numpy as np

from adp_core.constants import CONTROL_PERIOD
from adp_core.files import write_files
from adp_core.policy import Policy
from adp_core.state import Inputs, Request
from adp_experiments.results import identify, to_json
from adp_experiments.simulation import Simulation
from adp_experiments.workers import Workers
from adp_sim.conditions import REALISTIC
from adp_sim.push import Push


def shut_down(policy: Policy, seed: int) -> dict:
    """Walk, stop, stand, wait 30 s on a slack rope, take 30 N s, and be hoisted and damped."""
    rng = np.random.default_rng([seed, 1])
    run = Simulation(policy, REALISTIC.but(imu_bias=rng.uniform(0, 1)), seed=seed)
    robot, controller, problems = run.robot, run.controller, set()
    feet = [robot.model.body(link).id for link in robot.build.foot_links]

    def go(seconds: float, inputs: Inputs) -> float:
        """Returns the top speed (m/s) of a foot against the pelvis."""
        run.inputs, top, before = inputs, 0.0, robot.data.xpos[feet] - robot.position
        for _ in run.run(round(seconds / CONTROL_PERIOD) * CONTROL_PERIOD):
            run.inputs, now = (
                Inputs(velocity=inputs.velocity),
                robot.data.xpos[feet] - robot.position,
            )
            top, before = max(top, np.linalg.norm(now - before, axis=1).max()), now
            caught = robot.gantry.state == "slacken" and robot.gantry.tension > 0
            problems.update(filter(None, [robot.fall(), caught and "rope"]))
            problems.update(e.name for e in controller.events if e.kind not in ("mode", "accepted"))
        return top / CONTROL_PERIOD

    robot.gantry.do("slacken")
    way = rng.uniform(0, 2 * math.pi)
    go(3.0, Inputs(velocity=(0.5 * math.cos(way), 0.4 * math.sin(way), rng.uniform(-0.5, 0.5))))
    go(rng.uniform(0, 3), Inputs())
    go(30.0, Inputs(Request.STAND))
    robot.push(Push(direction=rng.uniform(0, 360), force=150.0, duration=0.2))
    go(4.0, Inputs())
    robot.gantry.do("hoist")
    foot_speed = go(6.0, Inputs())
    if controller.balancing:
        problems.add("still balancing")
    go(1.5, Inputs(Request.DAMP))
    return {"seed": seed, "problems": sorted(problems), "foot_speed": foot_speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--policy", type=Path)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    policy = Policy.load(args.policy)
    with Workers(policy, args.workers, progress=True) as workers:
        runs = workers.map(shut_down, range(1000, 1000 + args.runs), "shutdown")
    speeds = [run["foot_speed"] for run in runs]
    result = {
        "policy": identify(policy),
        "runs": len(runs),
        "failed": [run for run in runs if run["problems"]],
        "foot_speed_while_hoisted": {"median": np.median(speeds), "max": max(speeds)},
    }
    write_files({args.output: to_json(result) + "\n"})
    print(to_json(result))


if __name__ == "__main__":
    main()
