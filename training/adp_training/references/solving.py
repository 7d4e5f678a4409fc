"""Solves strides on several cores, in processes that need not load torch."""

import functools
import multiprocessing
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from adp_core.build import Build
from adp_core.constants import Array
from adp_experiments.workers import stay_with_parent, worker_count
from adp_training.references.body import RigidBody
from adp_training.references.legs import Legs
from adp_training.references.stride import Stride, StrideSolver, gait_for

_LEAST_STRIDES = 30
"""For each process. Fewer take less time than starting one."""

Solved = tuple[int, Stride, dict[str, Array]]
"""A command's row, its stride, and the poses along it."""


def solve_strides(commands: Array, build: Build, workers: int) -> Iterator[Solved]:
    """Solves each row of `commands`, in any order. No result depends on `workers`."""
    by_gait = defaultdict(list)  # Setting up a gait's solver takes as long as many solutions.
    for row, command in enumerate(commands):
        by_gait[gait_for(command)].append(row)
    groups = sorted(by_gait.values(), key=len, reverse=True)
    solve = functools.partial(_solve_gait, commands, build)
    count = min(workers or worker_count(None), len(groups), len(commands) // _LEAST_STRIDES)
    if count < 2:
        yield from (solved for rows in groups for solved in solve(rows))
        return
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), stay_with_parent) as pool:
        yield from (solved for group in pool.map(solve, groups) for solved in group)


def _solve_gait(commands: Array, build: Build, rows: list[int]) -> list[Solved]:
    body = RigidBody(build)
    solver, legs = StrideSolver(body, *gait_for(commands[rows[0]])), Legs(build, body)
    strides = {row: solver.solve(commands[row]) for row in rows}
    return [(row, stride, legs.follow(stride)) for row, stride in strides.items()]
