"""Measures how fast a long log is replayed and reported, and what a killed node loses.

Run it on an idle Linux machine: python scripts/measure_logs.py results/long_log.json
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from adp_core.files import write_files
from adp_core.policy import Policy
from adp_experiments.logs import sessions
from adp_experiments.results import identify, to_json
from adp_recording.log import Log

ADP = [sys.executable, "-m", "adp_cli"]
DOMAIN = 117


def timed(*arguments: object) -> tuple[dict, dict]:
    began = time.perf_counter()
    with subprocess.Popen([*ADP, *map(str, arguments), "--json"], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - began
    if status:
        raise SystemExit(f"adp {arguments[0]} failed")
    cost = {
        "wall_s": wall,
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_memory_MB": usage.ru_maxrss * 1024 / 1e6,
    }
    return cost, json.loads(output)


def long_log(path: Path, minutes: int) -> dict:
    if not path.exists():
        scenario = sessions.long_session(np.random.default_rng(0), minutes, pushes=True)
        sessions.record(Policy.load(), scenario, path, hanging=True, progress=True)
    replay, replayed = timed("replay", path)
    report, reported = timed("report", path)
    for cost in (replay, report):
        cost["times_real_time"] = replayed["duration"] / cost["wall_s"]
    page = Path(reported["files"]["page"]).stat().st_size
    return {
        "policy": identify(Log(path).policy()),
        "minutes": round(replayed["duration"] / 60),
        "log_MB": path.stat().st_size / 1e6,
        "replay": replay | {key: replayed[key] for key in ("ticks", "max_target_error")},
        "report": report | {"pushes": len(reported["pushes"]), "page_MB": page / 1e6},
    }


def lost_to_a_kill(folder: Path, after: float) -> float:
    """Seconds from the last record of a node that ran in real time to its `kill -9`."""
    command = [*ADP, "launch", "realtime:=true", f"domain:={DOMAIN}", f"log_dir:={folder}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as child:
        next(line for line in child.stdout if "ready" in line)
        time.sleep(after)
        killed = time.time()
        os.killpg(child.pid, signal.SIGKILL)
    (log,) = [log for log in map(Log, folder.iterdir()) if not log.truth_only]
    last = max(stamp for _, _, stamp, _ in log.messages())
    subprocess.run([*ADP, "replay", log.path], check=True, capture_output=True)
    return killed - last * 1e-9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--log", type=Path, help="keep the long log here, and reuse it")
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--kills", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        results = long_log(args.log or Path(name) / "long.mcap", args.minutes)
        waits = np.random.default_rng(0).uniform(2, 3, args.kills)
        lost = [lost_to_a_kill(Path(name) / str(n), wait) for n, wait in enumerate(waits)]
    machine = {"cores": os.cpu_count(), "load_average": os.getloadavg()[1]}
    text = to_json(results | {"lost_to_kill_s": sorted(lost), "machine": machine})
    write_files({args.output: text + "\n"})
    print(text)


if __name__ == "__main__":
    main()
