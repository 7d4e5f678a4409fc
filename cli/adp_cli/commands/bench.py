"""Measure how hard a policy can be pushed.

Each trial walks in MuJoCo through the real controller, takes one push and goes on for up to 10 s.
By default, pushes grow along a grid until under 20 % of the trials survive.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from adp_cli import measuring

if TYPE_CHECKING:
    from adp_experiments.bench import BenchResult
    from adp_experiments.evaluation.scores import Success

_SURVIVORS = {
    "recovery\ns": "{mean.recovery_time:.2f}",
    "with falls\nas 11 s": "{recovery_time_with_falls:.2f}",
    "velocity\nerror m/s": "{mean.velocity_error:.2f}",
    "floor\nm": "{mean.floor_space:.1f} ({worst.floor_space:.1f})",
    "power\nW": "{mean.peak_power:.0f} ({worst.peak_power:.0f})",
    "joint\nrad/s": "{mean.peak_joint_speed:.0f} ({worst.peak_joint_speed:.0f})",
    "at torque\nlimit s": "{mean.time_at_torque_limit:.2f}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = partial(add, nargs="+", action="extend")
    many("--policy", type=Path, metavar="FILE", help="default: shipped for the variant")
    many("--conditions", metavar="NAME", help="nominal (default), realistic or YAML files")
    add(
        "--push",
        metavar="KIND",
        help="velocity (default) adds m/s to the whole robot; chest and shoulder are shoves of "
        "0.2 s, and shin is a kick, in N s; lean is a force of 4 s, in N",
    )
    many("--sizes", type=float, metavar="SIZE", help="run only pushes of these sizes")
    add("--search", action="store_true", help="run only the sizes around J80, which is faster")
    many(
        "--directions",
        metavar="D",
        help="where pushes send the robot: forward, left, backward, right, degrees to the left, "
        "or any (default: four directions for velocity, and eight for the other kinds)",
    )
    add(
        "--command",
        type=float,
        nargs=3,
        metavar=("FORWARD", "LEFT", "YAW"),
        help="the velocity command, in m/s, m/s and rad/s (default: 0.5 0 0; 0 for lean)",
    )
    add("--push-duration", type=float, metavar="S", help="give each push as a force of this length")
    switch_off = partial(add, action="store_false")
    switch_off("--no-guards", dest="guards", help="switch the controller's guards off")
    switch_off("--allow-contact", dest="contact_is_fall", help="let knees and hands meet the floor")
    add("--plots", type=Path, metavar="FOLDER", help="write three plots into this folder")
    measuring.add_options(parser, "set", "trials", "seed", "workers", "output", "force", "json")


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.bench import BenchSettings, check_command, run_benchmark
    from adp_experiments.results import identify
    from adp_experiments.tables import print_table
    from adp_sim.conditions import load_conditions

    settings = measuring.settings_from(BenchSettings, args)
    paths, sources = args.policy or [None], args.conditions or ["nominal"]
    planned = {}
    for path, source in product(paths, sources):
        conditions = load_conditions(source, args.set)
        policy = Policy.load(path, conditions.variant)
        check_command(policy, settings.command)
        planned[", ".join([str(path or "shipped policy"), source, *args.set])] = policy, conditions
    inputs = [*paths, *sources]
    kind = measuring.results_kind("bench", "j80_dv_by_direction")
    kind.check_output(args.output, args.force, inputs)
    if args.plots:
        from adp_experiments import bench_plots, figures

        for path in bench_plots.plot_files(args.plots):
            figures.PLOT.check_output(path, args.force, inputs)

    runs = {}
    for label, (policy, conditions) in planned.items():
        result = run_benchmark(policy, conditions, settings, workers=args.workers, progress=True)
        runs[label] = policy, result
        if not args.json:
            _print_result(label, result, settings.kind.unit)
    results = [{"policy": identify(policy), **vars(result)} for policy, result in runs.values()]
    if len(runs) > 1 and not args.json:
        rows = [(label, _j80(result, settings.kind.unit)) for label, (_, result) in runs.items()]
        print_table("Comparison", ("run", "J80"), rows)
    measuring.emit_json(args, {"settings": settings, "results": results})
    if args.plots:
        bench_plots.write_plots(runs, settings, args.plots)
    return 0


def _print_result(label: str, result: "BenchResult", unit: str) -> None:
    from adp_experiments.tables import print_table

    first, successes, survivors = result.levels[0], [], []
    for level in result.levels:
        rates = map(_percent, (level.success, *level.by_direction.values()))
        falls = ", ".join(f"{count} {cause}" for cause, count in level.falls.items())
        sizes = {unit: f"{level.size:g}", "N s": f"{level.impulse:.0f}"}
        successes.append([*sizes.values(), *rates, falls])
        if level.mean and level.worst:
            survivors.append([sizes[unit], *(c.format(**vars(level)) for c in _SURVIVORS.values())])
    title = f"{label}: success in % (95 % interval), {first.success.trials} trials a row"
    print_table(title, (*sizes, "all", *first.by_direction, "falls"), successes)
    print_table("Survivors: mean (worst)", [unit, *_SURVIVORS], survivors)
    print(f"J80: {_j80(result, unit)}\n", flush=True)


def _percent(success: "Success") -> str:
    low, high = success.interval
    return f"{100 * success.rate:.0f} ({100 * low:.0f}-{100 * high:.0f})"


def _j80(result: "BenchResult", unit: str) -> str:
    if not result.j80:
        return "not decided by these sizes" if result.j80 is None else "under the first size"
    return f"{result.j80:.0f} N s" + f" ({result.limit:g} {unit})" * (unit != "N s")
