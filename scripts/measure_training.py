"""Trains two recipes, fine-tunes the shipped policy, and judges them in MuJoCo.

    python scripts/measure_training.py runs/measured > results/training.json

Leave the machine idle, and run `adp reference` first, so that the caches are warm. Runs that the
folder already holds are not trained again.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adp_core.files import write_files
from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings, run_levels
from adp_experiments.evaluation.steady import SteadyRun, run_steady
from adp_experiments.results import to_json
from adp_experiments.workers import Workers, worker_count
from adp_sim.conditions import NOMINAL, load_conditions
from adp_training.transfer import native_success

SEEDS = {"default": (0, 1, 2), "quick": (0, 1, 2, 3, 4)}
PUSHES, SPEEDS = [3.0, 5.5], (0.5, 1.0)
SETTINGS = BenchSettings(seed=1000, trials=16)
CURVE_POINTS = 10
OTHER_ROBOT = """preset: realistic
torso_payload: 8
joint_strength: {left_knee_joint: 0.6}
delay: 0.04
"""


def timed_run(run: Path, *words: str) -> dict[str, float]:
    """Wall-clock seconds of `adp train` and of `adp export`, each from its start to its exit."""
    record = run / "seconds.json"
    if not record.exists():
        if (run / "train.lock").exists():
            sys.exit(f"{run} holds a run that was cut short, and would seem fast. Remove it")
        seconds = {}
        for command in ["train", "--run", str(run), *words], ["export", str(run)]:
            began = time.monotonic()
            subprocess.run([sys.executable, "-m", "adp_cli", *command], stdout=2, check=True)
            seconds[command[0]] = time.monotonic() - began
        write_files({record: json.dumps(seconds)})
    return json.loads(record.read_text())


def curves(run: Path) -> dict[str, object]:
    """The task's reward and the push level, as means over each tenth of the run."""
    events = EventAccumulator(str(run), {"scalars": 0}).Reload()
    values = {tag: [p.value for p in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    reward = np.sum([series for tag, series in values.items() if tag.startswith("reward/")], 0)
    steps = np.array([point.step for point in events.Scalars("push/level")])
    tenth = np.minimum((steps - 1) * CURVE_POINTS // steps[-1], CURVE_POINTS - 1)
    return {"steps_per_second": values["steps_per_second"][-1]} | {
        name: [float(np.mean(np.array(series)[tenth == n])) for n in np.unique(tenth)]
        for name, series in (("task_reward", reward), ("push_level", values["push/level"]))
    }


def judge(policy: Policy, pushed: bool) -> dict[str, object]:
    result = {key: policy.provenance[key] for key in ("commit", "seed", "steps")}
    walks = {v: run_steady(policy, SteadyRun(NOMINAL, (v, 0, 0), (SETTINGS.seed,))) for v in SPEEDS}
    result["velocity_error"] = {v: getattr(w, "velocity_error", w) for v, w in walks.items()}
    if pushed:
        with Workers(policy, None, True) as pool:
            levels = run_levels(pool, NOMINAL, SETTINGS, PUSHES)
        result["mujoco"] = {level.dv: level.success for level in levels}
        result["native"] = native_success(policy, PUSHES[-1], SETTINGS.trials, SETTINGS.seed)
    return result | {"sha256": policy.sha256}


def measure(folder: Path, recipe: str, seed: int) -> dict[str, object]:
    run, default = folder / f"{recipe}-{seed}", recipe == "default"
    seconds = timed_run(run, f"seed={seed}", *([] if default else ["--config", recipe]))
    return {"seconds": seconds} | curves(run) | judge(Policy.load(run / "policy.onnx"), default)


def fine_tuning_words(folder: Path) -> list[str]:
    write_files({folder / "robot.yaml": OTHER_ROBOT})
    return ["--init", "shipped", "--conditions", str(folder / "robot.yaml"), "steps=8e6"]


def measure_fine_tuning(folder: Path) -> dict[str, object]:
    run = folder / "fine-tuned"
    result = {"seconds": timed_run(run, *fine_tuning_words(folder)), "robot": OTHER_ROBOT} | curves(
        run
    )
    other = load_conditions(folder / "robot.yaml")
    for name, policy in ("before", Policy.load()), ("after", Policy.load(run / "policy.onnx")):
        with Workers(policy, None, True) as pool:
            levels = run_levels(pool, other, SETTINGS, [3.0, 4.0])
        result[name] = judge(policy, True) | {"other_robot": {v.dv: v.success for v in levels}}
    return result


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    runs = {name: [measure(folder, name, seed) for seed in SEEDS[name]] for name in SEEDS}
    machine = {"settings": SETTINGS, "cores": worker_count(None)}
    print(to_json(machine | runs | {"fine_tuning": measure_fine_tuning(folder)}))
