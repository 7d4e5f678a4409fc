"""Takes a study's jobs to results, keeping each as it ends."""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from adp_core.files import alone_in
from adp_training.study.executors import Executor
from adp_training.study.ledger import Ledger, Run
from adp_training.study.plan import Job, digest


def run_study(jobs: Sequence[Job], folder: Path, results: Path, execute: Executor) -> list[Run]:
    """Each job's entry in `results`. Finished ones are skipped, and failed ones tried again."""
    with alone_in(folder, "study"):
        ledger = Ledger(results)
        for job in jobs:
            if known := ledger.finished(job.key):
                ledger.put(known)
            else:
                ledger.clear(job.variant, job.config.seed)
        ledger.save()
        open_jobs = [job for job in jobs if not ledger.finished(job.key)]
        tasks = [
            functools.partial(_run_job, job, folder.absolute(), _references(job, folder).absolute())
            for job in open_jobs
        ]
        done = len(jobs) - len(tasks)
        ends = execute(tasks) if tasks else ()
        for index, failure in tqdm(ends, total=len(jobs), initial=done, unit="run", disable=None):
            ledger = Ledger(results)  # Another study may share the file.
            ledger.put(_entry(open_jobs[index], folder, failure))
            ledger.save()
    entries = {run["key"]: run for run in ledger.runs}
    return [entries[job.key] for job in jobs]


def _run_job(job: Job, folder: Path, references: Path) -> None:
    from adp_training.study.job import run_job  # Needs torch, which only the workers must load.

    run_job(job, folder, references)


def _references(job: Job, folder: Path) -> Path:
    """Solved once for all runs with the same commands and robot. Judging always needs them."""
    if job.config.prior.references:
        return job.config.prior.references
    commands, build = job.config.commands, job.config.robots.build
    robot = f"{build.variant}-{job.config.robots.hands}"
    key = digest([commands.model_dump(), job.code])
    path = folder / f"references-{robot}-{key}.npz"
    if not path.exists():
        from adp_training.references.cache import references_for

        references_for(commands, build).save(path)
    return path


def _entry(job: Job, folder: Path, failure: str) -> Run:
    unrelated = {"prior": {"references"}}
    entry = {
        "variant": job.variant,
        "seed": job.config.seed,
        "status": "failed" if failure else "done",
        "key": job.key,
        "settings": job.config.model_dump(mode="json", exclude_defaults=True, exclude=unrelated),
    }
    if failure:
        return entry | {"steps": None, "error": failure}
    return entry | json.loads(job.result_in(folder).read_bytes())
