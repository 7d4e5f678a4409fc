"""Lists a log's pushes, and its joint with the largest torque.

adp sim2sim --scenario lab --log lab.mcap
python examples/read_log.py lab.mcap
"""

import sys

import numpy as np

from adp_core.slots import SLOT_NAMES
from adp_experiments.logs.estimate import PERIOD, estimate_motion
from adp_experiments.logs.outcomes import find_trials
from adp_recording.arrays import read_log

log = read_log(sys.argv[1], PERIOD)
peaks = np.abs(log.states.joint_torque).max(axis=0)
print(f"{log.duration:.1f} s. {SLOT_NAMES[peaks.argmax()]} reached {peaks.max():.0f} N m")
for trial in find_trials(log, estimate_motion(log)):
    print(f"{trial.push.time:.1f} s: {trial.push.impulse:.0f} N s, {trial.outcome}")
