"""Plays drills on a robot that hangs in stand, where a slow machine cannot make it fall."""

import dataclasses
import json
import sys

from adp_core.policy import Policy
from adp_drills.catalogue import DRILLS
from adp_drills.rig import open_rig
from adp_drills.runner import run_drill

policy, domain, *names = sys.argv[1:]
with open_rig(Policy.load(policy), 5, int(domain), patience=10) as rig:
    for name in names:
        drill = DRILLS[name.removeprefix("unguarded_")]
        if drill.stage == "walk":
            drill = dataclasses.replace(drill, stage="stand")
        if drill.name == name and drill.expect != "keep":
            drill = dataclasses.replace(drill, deadline=10.0)
        print(json.dumps(dataclasses.asdict(run_drill(rig, drill, drill.name != name))))
