"""Judges policies of the default recipe in MuJoCo, and prints results/training.json.

    for n in 0 1 2; do adp train --run runs/$n seed=$n threads=1; adp export runs/$n; done
    python scripts/measure_training.py runs/{0,1,2}/policy.onnx

The first policy is also pushed at its J80 and one step past it, in the native engine too.
"""

import functools
import sys
from pathlib import Path

from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_level
from adp_experiments.evaluation.scores import GRID_STEP
from adp_experiments.results import to_json
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL
from adp_training.study.job import limit_from
from adp_training.transfer import native_success

PAPERS_PUSH, FIRST_GUESS = 3.0, 5.0
SETTINGS = BenchSettings(seed=1000)


def judge(policy: Policy, to_the_limit: bool) -> dict[str, object]:
    result = {"sha256": policy.sha256, **{key: policy.provenance[key] for key in ("seed", "steps")}}
    with Workers(policy, None, True) as pool:
        success = functools.cache(lambda dv: run_level(pool, NOMINAL, SETTINGS, dv).success)
        sizes = [PAPERS_PUSH]
        if to_the_limit:
            limit = limit_from(FIRST_GUESS, lambda dv: success(dv).rate)
            sizes += [limit, limit + GRID_STEP]
            trials, seed = 4 * SETTINGS.trials, SETTINGS.seed
            result["native"] = {dv: native_success(policy, dv, trials, seed) for dv in sizes[1:]}
        return result | {"mujoco": {dv: success(dv) for dv in sizes}}


if __name__ == "__main__":
    policies = [Policy.load(Path(name)) for name in sys.argv[1:]]
    runs = [judge(policy, policy is policies[0]) for policy in policies]
    print(to_json({"settings": SETTINGS, "runs": runs}))
