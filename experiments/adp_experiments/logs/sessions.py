"""Simulated lab sessions, recorded as logs, on which the estimator is measured."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import trange

from adp_core import g1
from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.policy import Policy
from adp_core.slots import NUM_SLOTS
from adp_core.state import TICK_PERIOD, Velocity
from adp_experiments.scenario import Cue, Scenario
from adp_experiments.scenario_run import ScenarioRun
from adp_hardware import wire
from adp_recording import messages, views
from adp_recording.log import Log
from adp_recording.mcap_writer import McapWriter, Message
from adp_sim.conditions import REALISTIC, Conditions
from adp_sim.push import Push, PushPoint
from adp_sim.robot import SimRobot
from adp_sim.world import PHYSICS_STEP

MASS_ERROR = 0.05
IMPULSES, DURATIONS = (15.0, 150.0), (0.05, 2.0)
"""N s, and seconds."""
TORQUE_SCALE_ERROR, TORQUE_BIAS = 0.2, 2.0
"""The largest of a torque reading: as a share, and in N m."""
STATE_RATE = 1040
"""Hz, as real G1s send them."""
ROUND = 60.0
"""Seconds from one stand-up to the next in a long session."""

_AFTER_PUSH = 5.5
_POINTS: tuple[PushPoint, ...] = ("chest", "chest", "left_shoulder", "right_shoulder")
_BATCH = 2000
_CHUNK = 50
"""Messages, which is about as many as the node writes at a time."""


@dataclass(frozen=True)
class Shove:
    """A `push` at `time` (s). One that is `padded` swells and fades as half a sine wave."""

    time: float
    push: Push
    padded: bool = False

    def part(self, now: float, turned: float) -> Push | None:
        """What begins in the control period at `now`, on a robot that has `turned` (rad) since."""
        push, period = self.push, round((now - self.time) / CONTROL_PERIOD)
        if not self.padded:
            return push if period == 0 else None
        periods = round(push.duration / CONTROL_PERIOD)
        if not 0 <= period < periods:
            return None
        share = (
            math.cos(math.pi * period / periods) - math.cos(math.pi * (period + 1) / periods)
        ) / 2
        direction, force = (
            push.direction - math.degrees(turned),
            share * push.impulse / CONTROL_PERIOD,
        )
        return Push(direction=direction, force=force, duration=CONTROL_PERIOD, at=push.at)


def record(
    policy: Policy,
    scenario: Scenario,
    path: Path,
    *,
    hanging: bool,
    shove: Shove | None = None,
    progress: bool = False,
) -> float:
    """Play `scenario` to its end, whatever happens. Unless `hanging`, it starts in walk.

    Returns the time of the first fall by the benchmark's test, or infinity.
    """
    run, periods = ScenarioRun(policy, scenario, None, hanging), scenario.duration / CONTROL_PERIOD
    robot, fall, heading = run.robot, math.inf, 0.0
    with run.record(path):
        for _ in trange(
            round(periods), desc="simulating", leave=False, disable=not progress or None
        ):
            if shove and robot.time < shove.time + CONTROL_PERIOD / 2:
                heading = robot.heading
            if shove and (part := shove.part(robot.time, robot.heading - heading)):
                robot.push(part)
            for _ in run.period(run.due()):
                fall = robot.time if robot.time < fall and robot.fall() else fall
    return fall


def as_from_a_robot(
    path: Path, copy: Path, scale: Array | float = 1.0, bias: Array | float = 0.0
) -> None:
    """Copy a simulated log with its states at `STATE_RATE`, and with its torques read wrongly.

    Each motor slot's torque is multiplied by its `scale`, and gets its `bias` (N m).
    """
    log, per_step, done = Log(path), round(PHYSICS_STEP / TICK_PERIOD), 0
    received = ((topic, stamp, data) for topic, _, stamp, data in log.messages())
    with writing_like(log, copy) as write:
        while batch := list(itertools.islice(received, _BATCH)):
            written = [message for message in batch if message[0] != messages.STATE_TOPIC]
            if states := [message for message in batch if message[0] == messages.STATE_TOPIC]:
                records, _ = wire.decode_states([data for _, _, data in states])
                torques = records["motors"]["tau_est"][:, :NUM_SLOTS]
                torques[:] = scale * torques + bias
                # As in the bridge, each reading is sent until the next, with a running tick.
                ends = np.ceil(
                    np.array([done, done + len(states)]) * PHYSICS_STEP * STATE_RATE - 1e-6
                )
                sent = np.arange(*ends) / STATE_RATE - done * PHYSICS_STEP
                rows, later = np.divmod((sent / TICK_PERIOD + 1e-6).astype(int), per_step)
                records, done = records[rows], done + len(states)
                records["tick"] += later.astype(np.uint32)
                for seconds, packet in zip(sent.tolist(), wire.encode_states(records), strict=True):
                    written.append(
                        (messages.STATE_TOPIC, states[0][1] + round(seconds * 1e9), packet)
                    )
            write(sorted(written, key=lambda message: message[1]))


@contextmanager
def writing_like(log: Log, path: Path) -> Iterator[Callable[[Sequence[Message]], None]]:
    """A function that adds messages to a new log, which has the policy and settings of `log`."""
    with closing(McapWriter(path)) as writer:
        writer.begin(messages.SCHEMAS | views.SCHEMAS)
        writer.add_metadata(messages.METADATA, log.metadata)
        writer.add_attachment(0, 0, messages.POLICY_ATTACHMENT, "", log.policy().data)

        def write(some: Sequence[Message]) -> None:
            for first in range(0, len(some), _CHUNK):
                writer.add_chunk(some[first : first + _CHUNK])

        yield write
        writer.finish()


def weighed_mass(conditions: Conditions) -> float:
    """kg, as a scale with steps of 0.1 kg shows it."""
    return round(float(SimRobot(conditions).model.body_subtreemass[0]), 1)


def torque_errors(rng: np.random.Generator) -> tuple[Array, Array]:
    """Scales and biases for `as_from_a_robot`. On half the robots, all motors share one scale."""
    scale = 1 + TORQUE_SCALE_ERROR * rng.uniform(-1, 1, NUM_SLOTS)
    bias = TORQUE_BIAS * rng.uniform(-1, 1, NUM_SLOTS)
    return scale if rng.random() < 0.5 else np.full(NUM_SLOTS, scale[0]), bias


def push_trial(rng: np.random.Generator) -> tuple[Scenario, Shove]:
    """One push on a robot that starts in walk. Half the time a slack rope may catch it."""
    velocity = (0.0, 0.0, 0.0) if rng.random() < 0.3 else _velocity(rng)
    events = (
        Cue(at=0, gantry="slacken" if rng.random() < 0.5 else "release"),
        Cue(at=0.5, velocity=velocity),
    )
    duration = math.exp(rng.uniform(*np.log(DURATIONS)))
    push = _push(rng, IMPULSES, duration, _POINTS[rng.integers(len(_POINTS))])
    padded = bool(rng.random() < 0.5 and duration > 5 * CONTROL_PERIOD)
    shove = Shove(CONTROL_PERIOD * int(rng.integers(150, 200)), push, padded)
    return _scenario(rng, shove.time + duration + _AFTER_PUSH, events), shove


def hidden_robot(rng: np.random.Generator) -> Conditions:
    """One with hands, 44 ms of delay in all, a weak knee, and linkages like a real G1's."""
    linkages = [f"{joint}_{{}}_joint" for joint in ("left_ankle", "right_ankle", "waist")]
    damping = {name.format("pitch"): rng.uniform(1.4, 1.7) for name in linkages}
    damping |= {name.format("roll"): rng.uniform(0.46, 0.55) for name in linkages}
    return REALISTIC.but(
        hand_mass=rng.uniform(0.4, 0.8),
        torso_payload=rng.uniform(0, 2),
        delay=0.034,
        linkage_damping=False,
        joint_strength={f"{rng.choice(['left', 'right'])}_knee_joint": rng.uniform(0.7, 0.85)},
        joint_damping=damping,
        joint_friction={name: rng.uniform(0.6, 1.5) for name in g1.STANDARD.joint_names},
        imu_bias=1.0,
        encoder_offset=0.005,
    )


def fitting_session(rng: np.random.Generator, conditions: Conditions, pushes: int) -> Scenario:
    """Walking in all directions from the start, with a mild push every six seconds."""
    events = [Cue(at=0, gantry="release")]
    for at in range(1, 6 * pushes, 6):
        events += [Cue(at=at, velocity=_velocity(rng)), Cue(at=at + 2, push=_push(rng, (20, 40)))]
    seed = int(rng.integers(2**32))
    return Scenario(duration=6 * pushes + 2, seed=seed, conditions=conditions, events=tuple(events))


def long_session(rng: np.random.Generator, rounds: int, *, pushes: bool) -> Scenario:
    """Rounds of standing up, walking and turning, each ended by the gantry in one of three ways."""
    events: list[Cue] = []
    for number in range(rounds):
        cues: list[tuple[float, dict]] = [
            (0.5, {"request": "stand"}),
            (3.5, {"gantry": "lower"}),
            (6, {"request": "walk", "gantry": "slacken"}),
        ]
        for at in range(8, 48, 8):
            cues += [(at, {"velocity": _velocity(rng)})]
            if pushes:
                cues += [(at + 2, {"push": _push(rng, (30, 45))})]
            else:
                cues += [(at + 4, {"velocity": _velocity(rng)})]
        stop = (46, {"velocity": (0.0, 0.0, 0.0)})
        settle = [(47.5, {"gantry": "lower"}), (51.5, {"request": "stand"})]
        endings: list[list[tuple[float, dict]]] = [
            [stop, *settle, (53, {"gantry": "hoist"})],
            [(48, {"gantry": "catch"}), (50, {"gantry": "hoist"})],
            [stop, (48, {"request": "damp"}), (51, {"gantry": "hoist"})],
        ]
        cues += endings[number % len(endings)]
        cues += [(58, {"request": "damp", "velocity": (0.0, 0.0, 0.0)}), (59, {"request": "reset"})]
        events += [Cue(at=number * ROUND + at, **what) for at, what in cues]
    return _scenario(rng, rounds * ROUND, tuple(events))


def _scenario(rng: np.random.Generator, duration: float, events: tuple[Cue, ...]) -> Scenario:
    seed, mass = int(rng.integers(2**32)), 1 + MASS_ERROR * float(rng.choice([-1, 1]))
    hands = float(rng.uniform(0.4, 0.8) * (rng.random() < 0.5))
    conditions = REALISTIC.but(mass_scale=mass, hand_mass=hands, imu_bias=1.0, encoder_offset=0.005)
    return Scenario(duration=duration, seed=seed, conditions=conditions, events=events)


def _velocity(rng: np.random.Generator) -> Velocity:
    forward, left, yaw = rng.uniform([-0.4, -0.3, -0.7], [0.8, 0.3, 0.7]).tolist()
    return forward, left, yaw


def _push(
    rng: np.random.Generator,
    impulses: tuple[float, float],
    duration: float = 0.2,
    at: PushPoint = "chest",
) -> Push:
    force = rng.uniform(*impulses) / duration
    return Push(direction=rng.uniform(0, 360), force=force, duration=duration, at=at)
