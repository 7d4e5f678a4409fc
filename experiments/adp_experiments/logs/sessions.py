"""Simulated lab sessions, recorded as logs, on which the estimator is measured."""

from pathlib import Path

import numpy as np
from tqdm import trange

from adp_core.constants import CONTROL_PERIOD
from adp_core.policy import Policy
from adp_core.state import Velocity
from adp_experiments.scenario import Cue, Scenario
from adp_experiments.scenario_run import ScenarioRun
from adp_sim.conditions import REALISTIC
from adp_sim.push import Push

MASS_ERROR = 0.05
IMPULSES = (30.0, 120.0)
"""N s."""
DURATIONS = (0.1, 0.3)
"""Seconds."""
ROUND = 60.0
"""Seconds from one stand-up to the next in a long session."""
_AFTER_PUSH = 4.0


def record(
    policy: Policy, scenario: Scenario, path: Path, *, hanging: bool, progress: bool = False
) -> None:
    """Play `scenario` to its end, whatever happens. Unless `hanging`, it starts in walk."""
    run, periods = ScenarioRun(policy, scenario, None, hanging), scenario.duration / CONTROL_PERIOD
    with run.record(path):
        for _ in trange(
            round(periods), desc="simulating", leave=False, disable=not progress or None
        ):
            list(run.period(run.due()))


def push_trial(rng: np.random.Generator) -> Scenario:
    """One push on a robot that starts in walk. Half the time a slack rope may catch it."""
    at = round(rng.uniform(2, 3), 2)
    velocity = (0.0, 0.0, 0.0) if rng.random() < 0.3 else _velocity(rng)
    events = (
        Cue(at=0, gantry="slacken" if rng.random() < 0.5 else "release"),
        Cue(at=0.5, velocity=velocity),
        Cue(at=at, push=_push(rng, IMPULSES)),
    )
    return _scenario(rng, at + _AFTER_PUSH, events)


def long_session(rng: np.random.Generator, rounds: int, *, pushes: bool) -> Scenario:
    """Rounds of standing up, walking and turning, each ended by the gantry in one of three ways."""
    events: list[Cue] = []
    for number in range(rounds):
        cues: list[tuple[float, dict]] = [
            (0.5, {"request": "stand"}),
            (3.5, {"gantry": "lower"}),
            (6, {"request": "walk", "gantry": "slacken"}),
        ]
        for at in range(8, 48, 8):
            cues += [(at, {"velocity": _velocity(rng)})]
            if pushes:
                cues += [(at + 2, {"push": _push(rng, (IMPULSES[0], 1.5 * IMPULSES[0]))})]
            else:
                cues += [(at + 4, {"velocity": _velocity(rng)})]
        stop = (46, {"velocity": (0.0, 0.0, 0.0)})
        settle = [(47.5, {"gantry": "lower"}), (51.5, {"request": "stand"})]
        endings: list[list[tuple[float, dict]]] = [
            [stop, *settle, (53, {"gantry": "hoist"})],
            [(48, {"gantry": "catch"}), (50, {"gantry": "hoist"})],
            [stop, (48, {"request": "damp"}), (51, {"gantry": "hoist"})],
        ]
        cues += endings[number % len(endings)]
        cues += [(58, {"request": "damp", "velocity": (0.0, 0.0, 0.0)}), (59, {"request": "reset"})]
        events += [Cue(at=number * ROUND + at, **what) for at, what in cues]
    return _scenario(rng, rounds * ROUND, tuple(events))


def _scenario(rng: np.random.Generator, duration: float, events: tuple[Cue, ...]) -> Scenario:
    seed, mass = int(rng.integers(2**32)), 1 + MASS_ERROR * float(rng.choice([-1, 1]))
    conditions = REALISTIC.but(mass_scale=mass, imu_bias=1.0, encoder_offset=0.005)
    return Scenario(duration=duration, seed=seed, conditions=conditions, events=events)


def _velocity(rng: np.random.Generator) -> Velocity:
    forward, left, yaw = rng.uniform([-0.4, -0.3, -0.7], [0.8, 0.3, 0.7]).tolist()
    return forward, left, yaw


def _push(rng: np.random.Generator, impulses: tuple[float, float]) -> Push:
    duration = rng.uniform(*DURATIONS)
    force = rng.uniform(*impulses) / duration
    return Push(direction=rng.uniform(0, 360), force=force, duration=duration)
