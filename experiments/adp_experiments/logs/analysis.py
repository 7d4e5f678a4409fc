"""All that the report says about one log. The log's own arrays are not kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.state import Event
from adp_experiments.logs import gauge, resimulation
from adp_experiments.logs.actuation import Actuation, estimate_actuation, fitted_conditions
from adp_experiments.logs.curves import measure_motor_load, measure_timing
from adp_experiments.logs.estimate import PERIOD, Estimate, estimate_motion, smooth
from adp_experiments.logs.outcomes import LoggedTrial, find_trials, velocity_error
from adp_experiments.logs.resimulation import PushResponse, Resimulation
from adp_recording.arrays import Columns, Recording, read_log
from adp_sim.conditions import REALISTIC, Conditions

_BEFORE = 0.5
"""Seconds ahead of a push that its trace shows."""
_COMPARED = 1.0
"""Seconds after a push over which simulation and record are compared."""


@dataclass(frozen=True)
class Trace(PushResponse):
    """The response that is estimated from the log."""

    outside_force: Array
    foot_forces: Array
    """N, upwards, on the left and the right foot."""


@dataclass(frozen=True)
class PushRecord:
    trial: LoggedTrial
    trace: Trace
    measured_impulse: float | None
    """N s, from a force gauge."""
    simulated: Resimulation | None

    @property
    def simulation_gap(self) -> float | None:
        """m/s, root mean square between the simulated and the estimated planar velocity."""
        if self.simulated is None:
            return None
        time = self.simulated.time
        rows = time <= min(_COMPARED, self.trace.time[-1])
        recorded = [np.interp(time[rows], self.trace.time, v) for v in self.trace.velocity_error.T]
        gap = self.simulated.velocity_error[rows] - np.transpose(recorded)
        return float(np.sqrt(np.square(gap).sum(axis=1).mean()))


@dataclass(frozen=True)
class Analysis:
    path: Path
    start: float
    """Unix time."""
    duration: float
    build: Build
    state_rate: float
    """Hz."""
    mass: float
    """kg, estimated."""
    pushes: list[PushRecord]
    motor_load: Columns
    timing: Columns
    step_times: Array
    events: list[tuple[float, Event]]
    marks: list[tuple[float, str]]
    actuation: Actuation | None
    conditions: Conditions | None
    """The conditions that fit the log. None for one without walking under ADP's control."""
    gauge_offset: float | None
    problems: list[str]


def analyse(
    path: Path | str,
    base: Conditions = REALISTIC,
    gauge_file: Path | None = None,
    gauge_unit: str | None = None,
    gauge_offset: float | None = None,
    *,
    progress: bool = False,
) -> Analysis:
    """`base` gives the re-simulation what a log does not tell, such as the floor's friction."""
    pulses = gauge.read_gauge(gauge_file, gauge_unit) if gauge_file else []
    recording = read_log(path, PERIOD, progress=progress)
    estimate = estimate_motion(recording, base.hands, progress=progress)
    trials = find_trials(recording, estimate)
    pushes, problems = [trial.push for trial in trials], list(recording.problems)
    if (missing := (~estimate.known).sum() * PERIOD) > 0:
        problems.append(f"{missing:.2f} s have no states, and no push is found there")

    measured, gauge_offset = gauge.pair(pulses, pushes, recording.start, gauge_offset)
    paired = sum(impulse is not None for impulse in measured)
    if gauge_file and (paired < len(pulses) or not pulses):
        problems.append(f"{paired} of the {len(pulses)} pulses in {gauge_file.name} match a push")

    actuation = estimate_actuation(recording, estimate)
    conditions = fitted_conditions(base, estimate, actuation) if actuation else None
    simulated: list[Resimulation | None] = [None] * len(pushes)
    if pushes and recording.log.ours and len(recording.steps["time"]):
        world = conditions or base.but(variant=estimate.build.variant)
        runs = resimulation.resimulate(recording, estimate, pushes, world)
        simulated = list(
            tqdm(runs, "re-simulating", len(pushes), leave=False, disable=not progress or None)
        )
    return Analysis(
        path=recording.log.path,
        start=recording.start,
        duration=recording.duration,
        build=estimate.build,
        state_rate=(recording.state_count - 1) / recording.duration,
        mass=estimate.mass,
        pushes=[
            PushRecord(trial, _trace(recording, estimate, trial), impulse, run)
            for trial, impulse, run in zip(trials, measured, simulated, strict=True)
        ],
        motor_load=measure_motor_load(recording.states, estimate.build),
        timing=measure_timing(recording.steps),
        step_times=recording.steps["time"],
        events=recording.events,
        marks=recording.marks,
        actuation=actuation,
        conditions=conditions,
        gauge_offset=gauge_offset,
        problems=problems,
    )


def _trace(recording: Recording, estimate: Estimate, trial: LoggedTrial) -> Trace:
    push, stride = trial.push, round(CONTROL_PERIOD / PERIOD)
    length = max(resimulation.LENGTH, (trial.recovery_time or 0.0) + _BEFORE)
    rows = slice(estimate.row(push.time - _BEFORE), estimate.row(push.time + length) + 1)
    columns = (
        estimate.time[rows] - push.time,
        velocity_error(recording, estimate, push, rows),
        estimate.tilt[rows],
        estimate.angular_momentum[rows],
        smooth(estimate.outside_force[rows], 0.05),
        smooth(estimate.foot_forces[rows, :, 2], 0.03),
    )
    return Trace(*(column[::stride].astype(float) for column in columns))
