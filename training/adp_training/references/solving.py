"""Solves strides and recoveries on several cores, in processes that need not load torch."""

import functools
import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import numpy as np

from adp_core.build import Build
from adp_core.constants import Array
from adp_experiments.workers import stay_with_parent, worker_count
from adp_training.references.body import RigidBody
from adp_training.references.legs import Legs
from adp_training.references.motion import RigidMotion
from adp_training.references.recovery import Disturbance, RecoverySolver
from adp_training.references.stride import Stride, StrideSolver, gait_for

_LEAST_STRIDES = 30
"""For each process. Fewer take less time than starting one."""

_CHUNK = 16
"""Recoveries that share the setting up of a solver."""

Solved = tuple[int, RigidMotion, dict[str, Array]]
"""A motion's number, the motion, and the poses along it."""
_Job = TypeVar("_Job")


def solve_strides(commands: Array, build: Build, workers: int) -> Iterator[Solved]:
    """Solves each row of `commands`, in any order. No result depends on `workers`."""
    by_gait = defaultdict(list)  # Setting up a gait's solver takes as long as many solutions.
    for row, command in enumerate(commands):
        by_gait[gait_for(command)].append(row)
    groups = sorted(by_gait.values(), key=len, reverse=True)
    solve = functools.partial(_solve_gait, commands, build)
    return _solve_all(solve, groups, workers, len(commands) // _LEAST_STRIDES)


def solve_recoveries(strides: Sequence[Stride], build: Build, workers: int) -> Iterator[Solved]:
    """Pushes each stride, as its number seeds. A push that cannot be recovered from is left out."""
    numbered = list(enumerate(strides))
    chunks = [numbered[first : first + _CHUNK] for first in range(0, len(numbered), _CHUNK)]
    return _solve_all(functools.partial(_recover, build), chunks, workers, len(chunks))


def _solve_all(
    solve: Callable[[_Job], list[Solved]], groups: list[_Job], workers: int, most_workers: int
) -> Iterator[Solved]:
    count = min(workers or worker_count(None), len(groups), most_workers)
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


def _recover(build: Build, strides: list[tuple[int, Stride]]) -> list[Solved]:
    body = RigidBody(build)
    solver, legs = RecoverySolver(body), Legs(build, body)
    found = {
        number: solver.solve(stride, Disturbance.draw(stride, build, np.random.default_rng(number)))
        for number, stride in strides
    }
    return [(number, motion, legs.follow(motion)) for number, motion in found.items() if motion]
