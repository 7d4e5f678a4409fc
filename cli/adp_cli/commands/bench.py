"""Measure how hard a policy can be pushed.

Each trial walks in MuJoCo through the real controller, takes one push and goes on for 10 s. By
default, pushes grow from 1 m/s in steps of 0.5 until under 20 % of the trials survive.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from adp_cli import measuring

if TYPE_CHECKING:
    from adp_experiments.bench import BenchResult
    from adp_experiments.scores import Success


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--policy",
        type=Path,
        metavar="FILE",
        help="one or more (default: the shipped one)",
        nargs="+",
        action="extend",
    )
    add(
        "--conditions",
        metavar="NAME",
        help="one or more of nominal (default), realistic or a YAML file",
        nargs="+",
        action="extend",
    )
    measuring.add_set_option(parser)
    add("--sizes", type=float, nargs="+", metavar="DV", help="run only these pushes, in m/s")
    add(
        "--directions",
        nargs="+",
        metavar="D",
        help="where pushes send the robot: forward, left, backward, right (default: all four), "
        "degrees to the left, or any",
    )
    add(
        "--command",
        type=float,
        nargs=3,
        metavar=("FORWARD", "LEFT", "YAW"),
        help="m/s, m/s and rad/s (default: 0.5 0 0)",
    )
    add(
        "--push-duration",
        type=float,
        metavar="SECONDS",
        help="give each impulse as a force on the torso for this time",
    )
    add("--no-guards", action="store_true", help="switch the controller's guards off")
    add(
        "--allow-contact",
        action="store_true",
        help="do not count a knee or a hand on the floor as a fall",
    )
    add(
        "--plots",
        type=Path,
        metavar="FOLDER",
        help="write success.png, limit.png and recovery.png here",
    )
    measuring.add_sampling_options(parser)


def run(args: argparse.Namespace) -> int:
    from adp_core.policy import Policy
    from adp_experiments.bench import BenchSettings, check_command, run_benchmark
    from adp_experiments.results import identify, to_json
    from adp_experiments.tables import print_table
    from adp_sim.conditions import load_conditions

    settings = measuring.settings_from(
        BenchSettings,
        sizes=args.sizes,
        directions=args.directions,
        trials=args.trials,
        seed=args.seed,
        command=args.command,
        push_duration=args.push_duration,
        guards=not args.no_guards,
        contact_is_fall=not args.allow_contact,
    )
    policies = {str(path or "shipped policy"): Policy.load(path) for path in args.policy or [None]}
    conditions = {name: load_conditions(name, args.set) for name in args.conditions or ["nominal"]}
    for policy in policies.values():
        check_command(policy, settings.command)
    measuring.prepare_output(args.output, ".json")
    measuring.prepare_output(args.plots and args.plots / "success.png", ".png")

    runs = {}
    for name, policy in policies.items():
        for source, chosen in conditions.items():
            label = ", ".join([name, source, *args.set])
            result = run_benchmark(policy, chosen, settings, workers=args.workers, progress=True)
            runs[label] = policy, result
            if not args.json:
                _print_result(label, result)
    results = [{"policy": identify(policy), **vars(result)} for policy, result in runs.values()]
    text = to_json({"settings": settings, "results": results})
    if args.json:
        print(text)
    elif len(runs) > 1:
        rows = [(label, _j80(result)) for label, (_, result) in runs.items()]
        print_table("Comparison", ("run", "J80"), rows)
    if args.output:
        args.output.write_text(text + "\n")
    if args.plots:
        from adp_experiments.bench_plots import write_plots

        write_plots(runs, settings, args.plots)
    return 0


def _print_result(label: str, result: "BenchResult") -> None:
    from adp_experiments.tables import print_table

    levels = result.levels
    print_table(
        f"{label}: success in % (95 % interval), {levels[0].success.trials} trials a row",
        ("m/s", "N s", "all", *levels[0].by_direction, "falls"),
        [
            (
                f"{level.dv:g}",
                f"{level.impulse:.0f}",
                *map(_percent, (level.success, *level.by_direction.values())),
                ", ".join(f"{count} {cause}" for cause, count in level.falls.items()),
            )
            for level in levels
        ],
    )
    print_table(
        "Survivors: mean (worst)",
        (
            "m/s",
            "recovery\ns",
            "with falls\nas 11 s",
            "velocity\nerror m/s",
            "floor\nm",
            "power\nkW",
            "joint\nrad/s",
            "at torque\nlimit s",
        ),
        [
            (
                f"{level.dv:g}",
                f"{mean.recovery_time:.2f}",
                f"{level.recovery_time_with_falls:.2f}",
                f"{mean.velocity_error:.2f}",
                f"{mean.floor_space:.1f} ({worst.floor_space:.1f})",
                f"{mean.peak_power / 1e3:.1f} ({worst.peak_power / 1e3:.1f})",
                f"{mean.peak_joint_speed:.0f} ({worst.peak_joint_speed:.0f})",
                f"{mean.time_at_torque_limit:.2f}",
            )
            for level in levels
            if (mean := level.mean) and (worst := level.worst)
        ],
    )
    print(f"J80: {_j80(result)}\n", flush=True)


def _percent(success: "Success") -> str:
    low, high = success.interval
    return f"{100 * success.rate:.0f} ({100 * low:.0f}-{100 * high:.0f})"


def _j80(result: "BenchResult") -> str:
    if result.j80 is None:
        return "not decided by these sizes"
    return f"{result.j80:.0f} N s ({result.j80_dv:g} m/s)" if result.j80 else "under the first size"
