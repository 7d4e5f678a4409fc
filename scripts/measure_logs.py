"""Measures the time and memory that short and long logs take, and what a killed node loses.

Run it on an idle Linux machine with 7 GB of free disk:
python scripts/measure_logs.py results/long_log.json
"""

import argparse
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from adp_core.constants import CONTROL_PERIOD
from adp_core.files import write_files
from adp_core.policy import Policy
from adp_core.state import TICK_PERIOD
from adp_experiments.logs import sessions
from adp_experiments.results import identify, to_json
from adp_recording import messages
from adp_recording.cdr import HEADER
from adp_recording.log import Log
from adp_recording.mcap_writer import Message

ADP = [sys.executable, "-m", "adp_cli"]
DOMAIN = 117
RECORDED = {topic for topic in messages.SCHEMAS if not topic.startswith("/truth")}
ROUNDS = 3
"""Minutes of the session."""
LONGEST_READ_WHOLE = 30
"""Minutes. Longer logs are only reported."""
READ_LOG = "import sys; from adp_recording.arrays import read_log; read_log(sys.argv[1], 0.01)"


def timed(*command: object) -> tuple[dict, bytes]:
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - began
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    cost = {
        "wall_s": wall,
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_memory_MB": usage.ru_maxrss * 1024 / 1e6,
    }
    return cost, output


def make_logs(folder: Path, lengths: list[int]) -> None:
    """Each repeats one simulated session, whose first minute of three has five pushes."""
    session = folder / "session.mcap"
    if not session.exists():
        scenario = sessions.long_session(np.random.default_rng(0), ROUNDS, pushes=True)
        events = [cue for cue in scenario.events if not cue.push or cue.at < sessions.ROUND]
        scenario = scenario.model_copy(update={"events": tuple(events)})
        sessions.record(Policy.load(), scenario, folder / "exact.mcap", hanging=True)
        sessions.as_from_a_robot(folder / "exact.mcap", session)
    log, period = Log(session), ROUNDS * sessions.ROUND
    once = [(topic, stamp, data) for topic, _, stamp, data in log.messages() if topic in RECORDED]
    once = [message for message in once if message[1] - once[0][1] < period * 1e9]
    for minutes in lengths:
        if not (path := folder / f"{minutes}.mcap").exists():
            with sessions.writing_like(log, path) as write:
                for repeat in range(minutes // ROUNDS):
                    write([later(message, repeat * period) for message in once])


def later(message: Message, seconds: float) -> Message:
    """A state keeps its tick, which the reader takes for a robot whose clock has jumped."""
    topic, stamp, data = message
    if topic == messages.STEP_TOPIC:
        step = messages.STEP.numbers([data]).copy()
        step["index"] += round(seconds / CONTROL_PERIOD)
        step["tick"] += round(seconds / TICK_PERIOD)
        step["now"] += seconds
        step["state_time"] += seconds
        data = HEADER + step.tobytes() + data[len(HEADER) + step.nbytes :]
    return topic, stamp + round(seconds * 1e9), data


def measure(path: Path, minutes: int) -> dict:
    report, output = timed(*ADP, "report", path, "--json")
    summary = json.loads(output)
    (about,), page = summary["logs"], Path(summary["files"]["page"]).stat().st_size
    found = {"pushes": len(summary["pushes"]), "page_MB": page / 1e6, "problems": about["problems"]}
    result = {"minutes": about["duration_s"] / 60, "log_MB": path.stat().st_size / 1e6}
    result["report"] = report | found
    if minutes <= LONGEST_READ_WHOLE:
        result["replay"] = timed(*ADP, "replay", path)[0]
        result["read_log"] = timed(sys.executable, "-c", READ_LOG, path)[0]
    print(to_json(result), flush=True)
    return result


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
    parser.add_argument("--logs", type=Path, help="keep the logs in this folder, and reuse them")
    parser.add_argument("--minutes", type=int, nargs="+", default=[3, 15, 240])
    parser.add_argument("--kills", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = args.logs or Path(name)
        # In a process of its own, since a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(make_logs, (folder, args.minutes))
        logs = [measure(folder / f"{minutes}.mcap", minutes) for minutes in args.minutes]
        results = {"policy": identify(Log(folder / "session.mcap").policy()), "logs": logs}
        waits = np.random.default_rng(0).uniform(2, 3, args.kills)
        lost = [lost_to_a_kill(Path(name) / str(n), wait) for n, wait in enumerate(waits)]
    machine = {"cores": os.cpu_count(), "load_average": os.getloadavg()[1]}
    text = to_json(results | {"lost_to_kill_s": sorted(lost), "machine": machine})
    write_files({args.output: text + "\n"})
    print(text)


if __name__ == "__main__":
    main()
