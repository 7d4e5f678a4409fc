"""The benchmark's three plots."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from adp_core import frames
from adp_core.policy import Policy
from adp_experiments.bench import BenchResult, BenchSettings, make_trial
from adp_experiments.evaluation.scores import J80_SUCCESS
from adp_experiments.evaluation.trial import pushed_walks
from adp_experiments.figures import write_figures
from adp_sim.push import DIRECTIONS, parse_direction

SERIES_DV = 3.0
"""m/s: the sideways push of the time series, as in the paper."""
_SERIES_LEVEL = 4
"""For other kinds of push, its place in the grid."""
_SERIES_SECONDS = 4.0

Runs = Mapping[str, tuple[Policy, BenchResult]]


def plot_files(folder: Path) -> list[Path]:
    return [folder / f"{name}.png" for name in ("success", "limit", "recovery")]


def write_plots(runs: Runs, settings: BenchSettings, folder: Path) -> None:
    """Write the `plot_files`, with a line for each label of `runs`."""
    runs = {label.replace("$", r"\$"): run for label, run in runs.items()}
    figures = _success(runs), _limit(runs), _recovery(runs, settings)
    write_figures(dict(zip(plot_files(folder), figures, strict=True)), 130)


def _success(runs: Runs) -> Figure:
    figure = Figure((6.5, 4), layout="constrained")
    axes = figure.subplots()
    for label, (_, result) in runs.items():
        impulses = [level.impulse for level in result.levels]
        low, high = 100 * np.array([level.success.interval for level in result.levels]).T
        rates = [100 * level.success.rate for level in result.levels]
        (line,) = axes.plot(impulses, rates, "o-", label=label, markersize=4)
        axes.fill_between(impulses, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.axhline(100 * J80_SUCCESS, color="grey", linestyle=":")
    axes.set(xlabel="impulse (N s)", ylabel="success (%), with 95 % interval", ylim=(0, 102))
    axes.legend()
    return figure


def _limit(runs: Runs) -> Figure:
    figure = Figure((5.5, 6.6), layout="constrained")
    axes = figure.add_subplot(projection="polar", theta_offset=np.pi / 2)
    for label, (_, result) in runs.items():
        names = sorted(set(result.j80_dv_by_direction) - {"any"}, key=_angle)
        names += names[:1]
        axes.plot([_angle(n) for n in names], [_held(result, n) for n in names], "o-", label=label)
    axes.set(xticks=np.radians(list(DIRECTIONS.values())), xticklabels=list(DIRECTIONS))
    axes.set_ylim(bottom=0)
    figure.suptitle(f"Largest impulse run (N s) with {J80_SUCCESS:.0%} success up to it")
    figure.legend(loc="outside lower center")
    return figure


def _angle(name: str) -> float:
    return np.radians(parse_direction(name.removesuffix(" deg")))


def _held(result: BenchResult, direction: str) -> float:
    held = takewhile(lambda level: level.by_direction[direction].rate >= J80_SUCCESS, result.levels)
    return max((level.impulse for level in held), default=0.0)


def _recovery(runs: Runs, settings: BenchSettings) -> Figure:
    """The first trial to the left, whatever its outcome."""
    figure = Figure((6.5, 5), layout="constrained")
    velocity, attitude = figure.subplots(2, sharex=True)
    size = SERIES_DV if settings.push == "velocity" else settings.kind.sizes[_SERIES_LEVEL]
    for label, (policy, result) in runs.items():
        trial = make_trial(result.conditions, settings, [size], DIRECTIONS["left"], 0)
        (walk,) = pushed_walks(policy, trial)
        tilts = walk.run(_SERIES_SECONDS, lambda robot: frames.tilt(robot.quaternion))
        motion = walk.track.between()
        time = motion.time[1:] - motion.time[0]
        velocity.plot(time, motion.errors(trial.command), label=label + " (fell)" * bool(walk.fall))
        attitude.plot(time, np.degrees(tilts))
    velocity.set(
        ylabel="velocity error (m/s)", title=f"A push of {size:g} {settings.kind.unit} to the left"
    )
    attitude.set(ylabel="tilt of the pelvis (deg)", xlabel="time since the push (s)")
    velocity.legend()
    return figure
