"""Train, export and benchmark a grid of variants and seeds.

By default the grid is that of the paper's tables, which takes hours. It can be stopped at any time:
the same command goes on where it was. The exit status is 1 if a run failed.
"""

import argparse
import functools
import json
from pathlib import Path

from adp_core.errors import AdpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="the grid (default: the shipped study.yaml)")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="such as seeds=[0] or base.steps=5e6")
    add("--variants", metavar="A,B", help="run only these")
    add(
        "--folder",
        type=Path,
        default=Path("runs/study"),
        help="for the runs (default: %(default)s)",
    )
    add("--results", type=Path, metavar="FILE", help="default: study.json in the folder")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="runs at once (default: all cores)")
    where.add_argument("--slurm", action="store_true", help="submit the runs to Slurm")
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from adp_core.settings import CONFIG_DIR, load_settings
    from adp_experiments.workers import worker_count
    from adp_training.study.executors import run_locally, run_on_slurm
    from adp_training.study.plan import Study, plan
    from adp_training.study.runner import run_study

    path = args.config or CONFIG_DIR / "study.yaml"
    study = load_settings(Study, path, args.overrides)
    chosen = set(args.variants.replace(",", " ").split() if args.variants else study.variants)
    if unknown := chosen - study.variants.keys():
        raise AdpError(f"{', '.join(unknown)} is none of the variants {', '.join(study.variants)}")
    jobs = [job for job in plan(study, path) if job.variant in chosen]
    results = args.results or args.folder / "study.json"
    if args.slurm:
        execute = functools.partial(run_on_slurm, folder=args.folder, options=study.slurm)
    else:
        execute = functools.partial(run_locally, workers=worker_count(args.workers))
    runs = run_study(jobs, args.folder, results, execute)
    failed = [run for run in runs if run["status"] != "done"]
    if args.json:
        print(json.dumps({"passed": not failed, "runs": runs}))
    else:
        for run in failed:
            print(f"FAILED: {run['variant']}, seed {run['seed']}: {run['error']}")
        print(f"{len(runs) - len(failed)} of {len(runs)} runs are done. Next: adp tables {results}")
    return 1 if failed else 0
