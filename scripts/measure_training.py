"""Judges policies of the default recipe in MuJoCo, and prints results/training.json.

    for seed in 0 1 2; do adp train --run runs/$seed seed=$seed; adp export runs/$seed; done
    python scripts/measure_training.py runs/{0,1,2}/policy.onnx

The first policy is also pushed harder, up to its J80, and there in the native engine too.
"""

import sys
from pathlib import Path

from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_level
from adp_experiments.results import to_json
from adp_experiments.scores import GRID_STEP, J80_SUCCESS
from adp_experiments.workers import Workers
from adp_sim.conditions import NOMINAL
from adp_training.transfer import native_success

PAPERS_PUSH = 3.0
SETTINGS = BenchSettings(seed=1000)


def judge(policy: Policy, to_the_limit: bool) -> dict[str, object]:
    with Workers(policy, None, True) as pool:
        levels = [run_level(pool, NOMINAL, SETTINGS, PAPERS_PUSH)]
        while to_the_limit and levels[-1].success.rate >= J80_SUCCESS:
            levels.append(run_level(pool, NOMINAL, SETTINGS, levels[-1].dv + GRID_STEP))
    result = {
        "sha256": policy.sha256,
        **{key: policy.provenance[key] for key in ("seed", "steps")},
        "mujoco": {level.dv: level.success for level in levels},
    }
    if to_the_limit:
        trials, seed = 4 * SETTINGS.trials, SETTINGS.seed
        result["native"] = {x.dv: native_success(policy, x.dv, trials, seed) for x in levels[-2:]}
    return result


if __name__ == "__main__":
    policies = [Policy.load(Path(name)) for name in sys.argv[1:]]
    runs = [judge(policy, policy is policies[0]) for policy in policies]
    print(to_json({"settings": SETTINGS, "runs": runs}))
