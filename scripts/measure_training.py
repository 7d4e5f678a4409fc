"""Judges policies of the default recipe in MuJoCo, and prints results/training.json.

    for n in 0 1 2; do adp train --run runs/$n seed=$n threads=1; adp export runs/$n; done
    python scripts/measure_training.py runs/{0,1,2}/policy.onnx

The first policy is also pushed at its J80 and one step past it, in the native engine too.
"""

import sys
from pathlib import Path

from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_levels, run_on
from adp_experiments.results import to_json
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL
from adp_training.transfer import native_success

PAPERS_PUSH = 3.0
SETTINGS = BenchSettings(seed=1000)


def judge(policy: Policy, to_the_limit: bool) -> dict[str, object]:
    result = {"sha256": policy.sha256, **{key: policy.provenance[key] for key in ("seed", "steps")}}
    with Workers(policy, None, True) as pool:
        levels = run_levels(pool, NOMINAL, SETTINGS, [PAPERS_PUSH])
        if to_the_limit:
            around = run_on(pool, NOMINAL, SETTINGS.model_copy(update={"search": True})).levels[-2:]
            trials, seed = 4 * SETTINGS.trials, SETTINGS.seed
            result["native"] = {v.dv: native_success(policy, v.dv, trials, seed) for v in around}
            levels += around
        return result | {"mujoco": {level.dv: level.success for level in levels}}


if __name__ == "__main__":
    policies = [Policy.load(Path(name)) for name in sys.argv[1:]]
    runs = [judge(policy, policy is policies[0]) for policy in policies]
    print(to_json({"settings": SETTINGS, "runs": runs}))
