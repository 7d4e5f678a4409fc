"""Measures the live odometry's drift under `realistic`, and prints JSON.

python scripts/measure_odometry.py [POLICY] > results/odometry.json
"""

import sys

from adp_core.policy import Policy
from adp_experiments.evaluation.drift import Course
from adp_experiments.results import identify, to_json
from adp_sim.conditions import REALISTIC
from adp_sim.push import Push

SEEDS = range(100, 103)
given = Policy.load(sys.argv[1]) if sys.argv[1:] else None
results = {}
for variant in given.variants[:1] if given else (5, 4):
    policy, conditions = given or Policy.load(variant=variant), REALISTIC.but(variant=variant)
    results[f"variant {variant}"] = {
        "policy": identify(policy),
        "2 m square": [Course(policy, conditions, seed).square(2) for seed in SEEDS],
        "20 m straight": [Course(policy, conditions, seed).straight(20) for seed in SEEDS],
        "60 N s shove": [
            Course(policy, conditions, SEEDS[0] + number).shove(
                Push(direction=45 * number, force=300, duration=0.2), (0.5 * (number // 8), 0, 0)
            )
            for number in range(16)
        ],
    }
print(to_json(results))
