"""Films the robot to an MP4 or a GIF file, with no screen."""

import inspect
import os
import sys
from pathlib import Path

import imageio_ffmpeg
import mujoco
import numpy as np

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_sim.conditions import NOMINAL, Conditions
from adp_sim.robot import SimRobot
from adp_sim.scene import Scene, aim, draw_push

_PALETTE = "split[a][b];[a]palettegen=max_colors=64:stats_mode=diff[p];[b][p]paletteuse=dither=none"
# Suffix: frames a second, width and height, codec, pixel format, and ffmpeg's options.
_FORMATS = {
    ".mp4": (25.0, (640, 480), "libx264", "yuv420p", ["-crf", "23"]),
    ".gif": (12.5, (400, 304), "gif", "pal8", ["-vf", _PALETTE]),
}
_CAMERA_LAG = 0.4
"""Seconds. The camera trails the robot, so that a push can be seen to move it."""


class Video:
    """A context that takes frames as often as they come, and keeps those that are due."""

    def __init__(self, path: Path, conditions: Conditions = NOMINAL, start: float = 0.0) -> None:
        """Frames before `start` seconds are left out."""
        if path.suffix.lower() not in _FORMATS:
            raise AdpError(f"the video {path} must end in {' or '.join(_FORMATS)}")
        rate, size, codec, pixels, options = _FORMATS[path.suffix.lower()]
        self._period, self._next = 1 / rate, start
        self._scene = Scene(conditions, size)
        self._gl = _offscreen_context(*size)
        self._gl.make_current()
        self._context = mujoco.MjrContext(self._scene.model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._geoms = mujoco.MjvScene(self._scene.model, 1000)
        # Far tiles would only flicker, and fill the file.
        self._geoms.flags[mujoco.mjtRndFlag.mjRND_FOG] = True
        self._camera = mujoco.MjvCamera()
        aim(self._camera)
        self._following = False
        self._viewport = mujoco.MjrRect(0, 0, *size)
        # ffmpeg would report a path that it cannot write only as a broken pipe.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
        self._frames = imageio_ffmpeg.write_frames(
            str(path.absolute()),
            size,
            pix_fmt_out=pixels,
            fps=rate,
            codec=codec,
            quality=None,
            output_params=options,
            ffmpeg_log_level="error",
        )

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        self._frames.close()
        self._context.free()
        self._gl.free()
        del self._gl  # Left until Python exits, its finaliser fails in MuJoCo 3.

    def add(self, robot: SimRobot, caption: str = "") -> None:
        """Film a simulated robot, with its ropes and pushes."""
        if self._due(robot.time):
            self._scene.copy_from(robot)
            self._arrange()
            self._write(caption, draw_push(self._geoms, robot))

    def add_pose(self, time: float, qpos: Array, caption: str = "") -> None:
        """Film a recorded pose, `time` seconds in: see `Scene.set_pose`."""
        while self._due(time):
            self._scene.set_pose(qpos)
            self._arrange()
            self._write(caption, "")

    def _due(self, time: float) -> bool:
        due = time >= self._next - 1e-6
        self._next += due * self._period
        return due

    def _arrange(self) -> None:
        model, data = self._scene.model, self._scene.data
        share = self._period / _CAMERA_LAG if self._following else 1.0
        goal = data.subtree_com[0]
        self._camera.lookat[:] += share * (goal - self._camera.lookat)
        self._following = True
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, mujoco.MjvOption(), None, self._camera, everything, self._geoms
        )

    def _write(self, *captions: str) -> None:
        viewport, context = self._viewport, self._context
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._geoms, context)
        corners = (mujoco.mjtGridPos.mjGRID_BOTTOMLEFT, mujoco.mjtGridPos.mjGRID_TOPLEFT)
        for corner, text in zip(corners, captions, strict=True):
            if text:
                mujoco.mjr_overlay(
                    mujoco.mjtFont.mjFONT_NORMAL, corner, viewport, text, "", context
                )
        image = np.empty((viewport.height, viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(image, None, viewport, context)
        if inspect.getgeneratorstate(self._frames) == inspect.GEN_CREATED:
            self._frames.send(None)  # Only now does ffmpeg start, and replace the file.
        self._frames.send(image[::-1].copy())


def _offscreen_context(width: int, height: int) -> "mujoco.GLContext":
    """On Linux, MuJoCo's default needs a screen, so OSMesa serves unless MUJOCO_GL chooses."""
    try:
        if sys.platform == "linux" and "MUJOCO_GL" not in os.environ:
            from mujoco.osmesa import GLContext
        else:
            from mujoco import GLContext
        return GLContext(width, height)
    except Exception as error:  # PyOpenGL reports a missing library in many ways.
        raise AdpError(
            f"cannot render ({error}). Install OSMesa (apt install libosmesa6), "
            "or set MUJOCO_GL=egl on a machine with a GPU"
        ) from None
