"""MuJoCo's window on a simulated robot, to drive it from the keyboard and shove it."""

import os
import queue
import sys
import threading
import time
from collections import deque

import mujoco
import numpy as np

from adp_core.constants import CONTROL_PERIOD, Array
from adp_core.errors import AdpError
from adp_core.state import STILL, Request, Velocity
from adp_sim.conditions import Conditions
from adp_sim.gantry import GantryAction
from adp_sim.push import DIRECTIONS, Push
from adp_sim.push_kinds import KINDS
from adp_sim.robot import SimRobot
from adp_sim.scene import Scene, aim, draw_push

KEY_RIGHT, KEY_LEFT, KEY_DOWN, KEY_UP = range(262, 266)
"""The codes of GLFW, which is imported only when a window opens."""
_STEERING = {
    KEY_UP: (0.2, 0, 0),
    KEY_DOWN: (-0.2, 0, 0),
    ord("Q"): (0, 0.1, 0),
    ord("E"): (0, -0.1, 0),
    KEY_LEFT: (0, 0, 0.25),
    KEY_RIGHT: (0, 0, -0.25),
}
_SHOVES = dict(zip(map(ord, "1234"), DIRECTIONS.values(), strict=True))
_SHOVE_SIZES = {ord("Z"): -1, ord("X"): 1}
_REQUESTS = dict(
    zip(map(ord, "6789"), (Request.STAND, Request.WALK, Request.DAMP, Request.RESET), strict=True)
)
_GANTRY: dict[int, GantryAction] = {
    ord("H"): "hoist",
    ord("J"): "lower",
    ord("N"): "slacken",
    ord("M"): "release",
}
_FIRST_LEVEL = 2
"""The place in a kind's grid of sizes at which its pushes begin."""
_LONGEST_LABEL = 99
_HELP = f"""arrows: speed and turn    Q E: sideways    space: stop
1 2 3 4: shove {", ".join(DIRECTIONS)}    Z X: softer, harder    C: kind
6 7 8 9: {", ".join(request.value for request in _REQUESTS.values())}
H J N M: gantry {", ".join(_GANTRY.values())}"""


class Pusher:
    """The keys that choose a kind and size of push, and give it."""

    def __init__(self) -> None:
        self._kinds, self._level, self._given = deque(KINDS.items()), _FIRST_LEVEL, 0

    def press(self, key: int) -> Push | None:
        kind = self._kinds[0][1]
        if key == ord("C"):
            self._kinds.rotate(-1)
            self._level = _FIRST_LEVEL
        elif key in _SHOVE_SIZES:
            self._level = min(max(self._level + _SHOVE_SIZES[key], 0), len(kind.sizes) - 1)
        elif key in _SHOVES:
            self._given += 1
            return kind.push(kind.sizes[self._level], _SHOVES[key], self._given)
        return None

    def __str__(self) -> str:
        name, kind = self._kinds[0]
        return f"next push: {name}, {kind.sizes[self._level]:g} {kind.unit}"


class Viewer:
    """A context that holds the window open. Call `sync` about 50 times a second."""

    def __init__(self, conditions: Conditions, command_ranges: Array) -> None:
        if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            raise AdpError("the viewer needs a screen, and DISPLAY is not set. A video needs none")
        from mujoco.viewer import launch_passive

        self._shown = time.monotonic()
        self.velocity: Velocity | None = None
        """The keyboard's command, within `command_ranges`. None until a key has steered."""
        self._ranges, self._pusher = command_ranges, Pusher()
        self._keys: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._scene = scene = Scene(conditions)
        others = set(threading.enumerate())
        try:
            self._window = launch_passive(
                scene.model,
                scene.data,
                key_callback=self._keys.put,
                show_left_ui=False,
                show_right_ui=False,
            )
        except RuntimeError as error:
            raise AdpError(f"cannot open the viewer: {error}") from None
        self._threads = set(threading.enumerate()) - others
        self._window.set_texts((None, mujoco.mjtGridPos.mjGRID_TOPLEFT, _HELP, ""))
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_CONTACTFORCE] = True
        with self._window.lock():
            aim(self._window.cam)
            self._window.cam.type = mujoco.mjtCamera.mjCAMERA_TRACKING
            self._window.cam.trackbodyid = scene.model.body(conditions.build.base_link).id

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self._window.close()
        # Python crashes if it exits while the window's thread still draws.
        for thread in self._threads:
            thread.join()

    @property
    def is_open(self) -> bool:
        return self._window.is_running()

    def sync(self, robot: SimRobot, status: str = "", real_time: bool = False) -> Request | None:
        """Show `robot`, and play shoves and gantry keys on it. Returns a mode key's request.

        With `real_time`, it first waits until a control period has passed since the last call.
        """
        if real_time:
            now = time.monotonic()
            self._shown = max(self._shown + CONTROL_PERIOD, now)
            time.sleep(self._shown - now)
        request = None
        while request is None and not self._keys.empty():
            key = self._keys.get()
            self._press(key, robot)
            request = _REQUESTS.get(key)
        window = self._window
        with window.lock():
            self._scene.copy_from(robot)
            # MuJoCo gives these keys meanings of its own, which are undone here.
            window.opt.flags[:] = self._options.flags
            window.opt.geomgroup[:] = self._options.geomgroup
            window.opt.frame = self._options.frame
            window.user_scn.ngeom = 0
            push = draw_push(window.user_scn, robot)
            # Labels in the scene, since `set_texts` waits for a frame and would hold up the caller.
            for row, text in enumerate((status, push or str(self._pusher))):
                _add_label(window.user_scn, robot.com - [0, 0, 0.9 + 0.15 * row], text)
        window.sync()
        return request

    def _press(self, key: int, robot: SimRobot) -> None:
        if key in _STEERING:
            wanted = np.add(self.velocity or STILL, _STEERING[key]).round(2) + 0.0
            self.velocity = tuple(np.clip(wanted, *self._ranges.T).tolist())
        elif key == ord(" "):
            self.velocity = STILL
        elif key in _GANTRY:
            robot.gantry.do(_GANTRY[key])
        elif push := self._pusher.press(key):
            robot.push(push)


def _add_label(geoms: mujoco.MjvScene, position: Array, text: str) -> None:
    geom = geoms.geoms[geoms.ngeom]
    geoms.ngeom += 1
    white = np.ones(4, np.float32)
    mujoco.mjv_initGeom(
        geom, mujoco.mjtGeom.mjGEOM_LABEL, np.zeros(3), position, np.zeros(9), white
    )
    geom.label = text[:_LONGEST_LABEL]
