"""A long walk with pushes, in real time, in which no guard may act and memory must stay flat."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from adp_drills.rig import Rig
from adp_sim.push import Push

PUSH_PERIOD, STICK_PERIOD = 6, 9
"""Seconds."""
PUSH_RANGE = (0.5, 2.0)
"""m/s."""
MOST_GROWTH_MIB = 8.0
"""In the node and the guardian together, after the first tenth of the run. With nothing leaking,
resident memory still rises and falls by some MiB, as allocated pages come into use."""


def soak(rig: Rig, seconds: int, on_second: Callable[[], object], seed: int = 0) -> dict:
    rig.begin()
    rig.bring_to("walk")
    robot, rng = rig.firmware.robot, np.random.default_rng(seed)
    robot.gantry.do("release")
    pids, memory = [rig.node.process.pid, *rig.node.children], []
    pushes, start, rig.longest_pause = 0, robot.time, 0.0
    for second in range(1, seconds + 1):
        if second % STICK_PERIOD == 0:
            forward, left, turn = rng.uniform(-1, 1, 3) * (rng.random() > 0.2)
            rig.hold(sticks=(forward, left, turn))
        if second % PUSH_PERIOD == 0:
            robot.push(Push(direction=rng.uniform(0, 360), dv=rng.uniform(*PUSH_RANGE)))
            pushes += 1
        if rig.run(1.0, lambda: rig.activity != "walk" or robot.fall()):
            break
        memory.append(sum(map(_resident_mib, pids)))
        on_second()
    fell = robot.fall() is not None
    rig.run(0.2)
    alarms = re.findall(r"(?:DAMPED by|WARNING|\[guardian\]) .*", rig.node.output)
    early, last = (memory[len(memory) // 10], memory[-1]) if memory else (0.0, 0.0)
    return {
        "passed": len(memory) == seconds and not alarms and last - early < MOST_GROWTH_MIB,
        "seconds": len(memory),
        "simulated_seconds": round(robot.time - start, 1),
        "pushes": pushes,
        "push_range": PUSH_RANGE,
        "fell": fell,
        "alarms": alarms,
        "longest_bridge_pause_ms": round(rig.longest_pause * 1e3, 1),
        "state_rate": rig.firmware.faults.state_rate,
        "log_MB": round(sum(log.stat().st_size for log in rig.folder.glob("*.mcap")) / 1e6, 1),
        "memory_mib": {"after_a_tenth": round(early, 1), "at_the_end": round(last, 1)},
        "memory_mib_by_minute": [round(mib, 1) for mib in memory[59::60]],
    }


def _resident_mib(pid: int) -> float:
    """The process's own memory, without the files that it has mapped."""
    found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0
