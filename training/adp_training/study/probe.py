"""Features of a policy's motion in MuJoCo, around a push."""

from dataclasses import dataclass

import numpy as np

from adp_core.build import Build
from adp_core.constants import CONTROL_PERIOD, GRAVITY, Array
from adp_core.policy import Policy
from adp_experiments.bench import BenchSettings
from adp_experiments.evaluation.trial import CommandedWalk
from adp_sim.conditions import Conditions
from adp_sim.push import DIRECTIONS, Push
from adp_sim.world import PHYSICS_STEP, STEPS_PER_CONTROL
from adp_training.features import DYNAMICS, KINEMATICS, Features
from adp_training.frames import column
from adp_training.references.store import ReferenceSet
from adp_training.references.windows import ReferenceWindows, situation_of
from adp_training.snapshot import Snapshot
from adp_training.study.plan import Judging

WINDOW = 8
BEFORE, AFTER, RESPONSE = 50, 150, 50
"""Control periods: recorded before the push and after it, and counted as the response."""
REPRESENTATIONS = {
    "dynamics": DYNAMICS[:-2],
    "joints": ("joint_angles", "joint_speeds", "feet"),
    "joints_and_pelvis": KINEMATICS[:-2],
}
_SETTLING = (75, 125)
"""Control periods of walking before the record begins, which vary the phase of the push."""


@dataclass(frozen=True)
class Sensitivity:
    """How a representation's distance from the references answers a push."""

    peak_fold: float
    """Folds are multiples of the mean distance before the push."""
    rise_time: float
    """Seconds until half of the peak's rise."""
    area: float
    """Under the folds of the response, fold x s."""
    separation: float
    """The probability that a frame of the response is further off than one from before the push."""
    folds: list[float]
    """The mean over trials after each control period, from the push on."""

    @classmethod
    def of(cls, distances: Array) -> "Sensitivity":
        """`distances` is trials x (`BEFORE` frames, then at least `RESPONSE`)."""
        before, response = distances[:, :BEFORE], distances[:, BEFORE : BEFORE + RESPONSE]
        folds = distances[:, BEFORE:].mean(0) / before.mean()
        peak = folds[:RESPONSE].max()
        nearer = np.searchsorted(np.sort(before, axis=None), response)
        return cls(
            peak_fold=float(peak),
            rise_time=float((1 + np.argmax(folds >= (1 + peak) / 2)) * CONTROL_PERIOD),
            area=float(folds[:RESPONSE].sum() * CONTROL_PERIOD),
            separation=float(nearer.mean() / before.size),
            folds=folds[: 2 * RESPONSE].round(2).tolist(),
        )


def record(
    policy: Policy, conditions: Conditions, judging: Judging, degrees: float, number: int
) -> Snapshot | None:
    """`BEFORE` + `AFTER` frames around a push. A fall holds its last frame; None if too soon."""
    command, seed = BenchSettings().command, (judging.seed, round(degrees), number)
    rollout = CommandedWalk(policy, conditions, command, seed, guards=judging.guards)
    rollout.run(np.random.default_rng(seed).integers(*_SETTLING) * CONTROL_PERIOD)
    robot, frames = rollout.robot, list[dict[str, Array]]()
    for step in range(BEFORE + AFTER):
        if rollout.fall and step <= BEFORE:
            return None
        if step == BEFORE:
            robot.push(Push(direction=degrees, dv=judging.push))
        frames.append(frames[-1] if rollout.fall else _next_frame(rollout, conditions.build))
    fields = {name: np.stack([frame[name] for frame in frames], axis=-1) for name in frames[0]}
    return Snapshot.of(conditions.build, command=column(command).expand(3, len(frames)), **fields)


def _next_frame(rollout: CommandedWalk, build: Build) -> dict[str, Array]:
    """Simulate one control period. Returns the fields of a `Snapshot`."""
    robot, momentum = rollout.robot, rollout.robot.angular_momentum
    forces = np.zeros((STEPS_PER_CONTROL, 2, 3))
    for force in forces:
        rollout.run(PHYSICS_STEP)
        force[:] = robot.foot_forces
    names = "base_pos", "base_quat", "joint_pos", "base_vel", "base_ang_vel", "joint_vel"
    state = np.split(robot.data.qpos.copy(), [3, 7]) + np.split(robot.data.qvel.copy(), [3, 6])
    return dict(zip(names, state, strict=True)) | {
        "com_vel": robot.com_velocity,
        "momentum": robot.angular_momentum,
        "momentum_rate": (robot.angular_momentum - momentum) / CONTROL_PERIOD,
        "foot_load": forces.mean(0) / (robot.model.body_subtreemass[0] * GRAVITY),
        "foot_pos": np.array([robot.data.body(link).xpos for link in build.foot_links]),
    }


def probe(
    policy: Policy, conditions: Conditions, references: ReferenceSet, judging: Judging
) -> dict[str, object]:
    """Distances from the references, and each representation's `Sensitivity` to a sideways push."""
    recorded = [
        (name, snapshot)
        for name, degrees in DIRECTIONS.items()
        for number in range(judging.probes)
        if (snapshot := record(policy, conditions, judging, degrees, number))
    ]
    sideways = [name in ("left", "right") for name, _ in recorded]
    if not any(sideways):
        return {}

    def distances(names: tuple[str, ...], length: int) -> Array:
        """Trials x windows."""
        features = Features(names)
        windows, found = ReferenceWindows(references, features, length), []
        for _, snapshot in recorded:
            own = features(snapshot).T.unfold(0, length, 1).mT.flatten(1)
            found.append(windows.distance(own, situation_of(snapshot)[length - 1 :]).numpy())
        return np.array(found, dtype=float)

    dynamics, calm = distances(DYNAMICS, WINDOW), BEFORE - WINDOW + 1
    return {
        "dynamics_distance": dynamics[:, calm:].mean(),
        "walking_dynamics_distance": dynamics[:, :calm].mean(),
        "walking_kinematic_distance": distances(KINEMATICS, WINDOW)[:, :calm].mean(),
        "sensitivity": {
            name: Sensitivity.of(distances(names, 1)[sideways])
            for name, names in REPRESENTATIONS.items()
        },
    }
