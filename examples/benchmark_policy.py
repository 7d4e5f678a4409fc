"""Pushes a policy in MuJoCo, with and without a backpack.

python examples/benchmark_policy.py [POLICY]
"""

import sys

from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_benchmark
from adp_sim.conditions import REALISTIC

policy = Policy.load(sys.argv[1] if sys.argv[1:] else None)
# So few trials only show the way. With no settings it is the whole benchmark.
settings = BenchSettings(sizes=[2], directions=["left"], trials=2)
for payload in (0, 3):
    conditions = REALISTIC.but(variant=policy.variants[0], torso_payload=payload)
    for level in run_benchmark(policy, conditions, settings, workers=1).levels:
        print(f"{payload} kg, {level.impulse:.0f} N s: {level.success.rate:.0%} survived")
