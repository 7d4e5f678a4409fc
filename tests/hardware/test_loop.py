"""The control loop's order of doing things, with a stand-in for its link and its guardian."""

import dataclasses
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from unitree_sdk2py.idl.default import unitree_hg_msg_dds__BmsState_

from adp_core.controller import Controller
from adp_core.policy import Policy
from adp_core.state import Request, damp_command
from adp_hardware import loop
from adp_hardware.guardian import Duty
from adp_hardware.link import battery_charge
from adp_sim.robot import SimRobot


class World:
    """Link and guardian in one. Each wait brings a state 2 ms later, and then runs `script`."""

    lost, foreign_writer, trip = False, False, None

    def __init__(self, script, observers=(), switcher=None):
        self.state, self.script, self.history = SimRobot(hanging=True).sense(), script, []
        self.replies, self.errors = [], []
        self.controller = Controller(Policy.load())
        self.loop = loop.ControlLoop(
            self.controller, self, self, observers, self.errors.append, switcher
        )

    def ask(self, request):
        self.loop.request(request, self.replies.append)

    def wait(self, _):
        tick = self.state.tick + 2
        self.state = dataclasses.replace(self.state, tick=tick, time=tick / 1e3)
        self.script.get(tick, lambda _: None)(self)

    def now(self):
        return self.state.time

    def receive(self):
        return True

    def read_others(self):
        pass

    def listen(self):
        trip, self.trip = self.trip, None
        return trip

    def beat(self, duty, _):
        self.history.append((self.state.tick, duty))

    def send(self, command):
        self.history.append((self.state.tick, "damp" if command is damp_command(5) else "drive"))
        return b"packet"

    @property
    def sent(self):
        return [entry for entry in self.history if isinstance(entry[1], str)]


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    clock = itertools.count(step=0.01)
    fake = {"sleep": lambda _: None, "monotonic": lambda: next(clock)}
    monkeypatch.setattr(loop, "time", SimpleNamespace(**vars(loop.time) | fake))


def stand(world):
    world.ask(Request.STAND)


def stop(world):
    world.loop.stop()


def throw(world):
    world.controller.step = lambda *_: 1 / 0


def test_the_guardian_hears_of_the_takeover_before_the_robot_does():
    world = World({30: stand, 100: stop})
    world.loop.run()
    first = world.history.index(world.sent[0])
    assert world.history[first - 1][1] is Duty.DRIVING
    assert {duty for _, duty in world.history[: first - 1]} == {Duty.NONE}
    assert [tick for tick, what in world.sent if what == "drive"] == [42, 62, 82]


@pytest.mark.parametrize("taken_over", [False, True])
def test_an_exception_ends_in_damping_only_after_a_takeover(taken_over):
    world = World({30: stand, 100: throw} if taken_over else {100: throw})
    with pytest.raises(ZeroDivisionError):
        world.loop.run()
    assert [what for _, what in world.sent[-50:]] == ["damp"] * 50 * taken_over


def test_damp_does_not_wait_for_the_next_step_or_behind_other_requests():
    world = World({30: stand, 66: lambda w: [w.ask(Request.WALK), w.ask(Request.DAMP)], 90: stop})
    world.loop.run()
    assert world.sent[2] == (66, "damp")
    assert [(e.name, e.kind) for e in world.replies[1:]] == [
        ("walk", "refusal"),
        ("damp", "accepted"),
    ]


def test_a_step_that_was_held_up_does_not_undo_the_guardians_damping():
    def hang_in_next_step(world):
        step = world.controller.step

        def slow(*arguments):
            world.controller.step, world.trip = step, "no sign of life"
            return step(*arguments)

        world.controller.step = slow

    world = World({30: stand, 50: hang_in_next_step, 120: stop})
    world.loop.run()
    assert [tick for tick, what in world.sent if what == "drive"] == [42]
    assert world.controller.trip.name == "guardian"


def test_a_robot_that_another_writer_has_taken_back_is_left_alone_on_exit():
    script = {30: stand, 50: lambda w: w.ask(Request.DAMP), 70: lambda w: w.ask(Request.RESET)}
    world = World(script | {100: lambda w: setattr(w, "foreign_writer", True), 150: stop})
    world.loop.run()
    assert world.sent[-1][0] < 100


def test_an_error_in_telemetry_changes_nothing_for_the_robot():
    seen = []
    script = {30: lambda w: w.loop.request(Request.STAND, lambda _: 1 / 0), 100: stop}
    world = World(script, [lambda _: 1 / 0, seen.append])
    world.loop.run()
    assert [tick for tick, what in world.sent if what == "drive"] == [42, 62, 82]
    assert len(world.errors) == len(seen) + 1


def test_a_release_under_way_is_called_off_when_the_legs_take_weight():
    def load_the_legs(world):
        assert switcher.releasing
        torques = np.where(np.isin(np.arange(29), [3, 9]), -13.0, 0.0)
        world.state = dataclasses.replace(world.state, joint_torque=torques)

    switcher = SimpleNamespace(name="ai", releasing=False)
    script = {30: lambda w: w.ask(Request.RELEASE), 100: load_the_legs, 160: stop}
    World(script, switcher=switcher).loop.run()
    assert not switcher.releasing


@pytest.mark.parametrize("length", [0, 3, 12, 100])
def test_a_battery_report_that_is_cut_short_is_no_report(length):
    report = unitree_hg_msg_dds__BmsState_()
    report.soc = 77
    assert battery_charge(report.serialize()) == 77
    assert battery_charge(report.serialize()[:length]) is None
