"""Films the robot to an MP4 or a GIF file, with no screen."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import IO, Any

import imageio_ffmpeg
import mujoco
import numpy as np

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_core.files import STAMP, FileKind, replacing
from adp_sim.conditions import NOMINAL, Conditions
from adp_sim.model import body_id
from adp_sim.push import Push
from adp_sim.robot import AppliedPush, SimRobot
from adp_sim.scene import Scene, aim, draw_arrow, draw_push

_PALETTE = "split[a][b];[a]palettegen=max_colors=64:stats_mode=diff[p];[b][p]paletteuse=dither=none"
# For each suffix: frames a second, width and height, and ffmpeg's options.
_FORMATS = {
    ".mp4": (25.0, (640, 480), ["-f", "mp4", "-vcodec", "libx264", "-pix_fmt", "yuv420p"]),
    ".gif": (12.5, (400, 304), ["-f", "gif", "-pix_fmt", "pal8", "-vf", _PALETTE]),
}
VIDEO = FileKind("a video of ADP's", STAMP.encode(), tuple(_FORMATS))
_CAMERA_LAG = 0.4
"""Seconds. The camera trails the robot, so that a push can be seen to move it."""


class Video:
    """A context that takes frames as often as they come, and keeps those that are due."""

    def __init__(self, path: Path, conditions: Conditions = NOMINAL, start: float = 0.0) -> None:
        """Frames before `start` seconds are left out."""
        VIDEO.check_output(path, force=True)
        rate, size, _ = _FORMATS[path.suffix.lower()]
        self._path, self._build, self._next = path, conditions.build, start
        self.period = 1 / rate
        """Seconds between two frames."""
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

    def __enter__(self) -> "Video":
        self._encoder = _encoding(self._path)
        self._frames = self._encoder.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._context.free()
        self._gl.free()
        del self._gl  # Left until Python exits, its finaliser fails in MuJoCo 3.
        self._encoder.__exit__(*error)

    def add(self, robot: SimRobot, caption: str = "") -> None:
        """Film a simulated robot, with its ropes and pushes."""
        if self._due(robot.time):
            self._scene.copy_from(robot)
            self._arrange()
            self._write(caption, draw_push(self._geoms, robot))

    def add_pose(
        self, time: float, qpos: Array, caption: str = "", pushed: tuple[Push, Array] | None = None
    ) -> None:
        """Film a recorded pose, `time` seconds in: see `Scene.set_pose`.

        `pushed` is a push to draw, and its direction as a unit vector in the world.
        """
        while self._due(time):
            self._scene.set_pose(qpos)
            self._arrange()
            self._write(caption, self._draw(*pushed) if pushed else "")

    def _draw(self, push: Push, direction: Array) -> str:
        link, offset = push.point(self._build)
        body = body_id(self._scene.model, self._build, link)
        applied = AppliedPush(push, 0.0, direction, body, offset)
        return draw_arrow(self._geoms, applied, self._scene.data)

    def _due(self, time: float) -> bool:
        due = time >= self._next - 1e-6
        self._next += due * self.period
        return due

    def _arrange(self) -> None:
        model, data = self._scene.model, self._scene.data
        share = self.period / _CAMERA_LAG if self._following else 1.0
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
        self._frames.write(image[::-1].tobytes())


@contextmanager
def _encoding(path: Path) -> Iterator[IO[bytes]]:
    """A pipe for RGB frames. They replace `path` only if ffmpeg has written them all.

    `imageio_ffmpeg.write_frames` would not do: it ignores ffmpeg's exit status.
    """
    rate, (width, height), options = _FORMATS[path.suffix.lower()]
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", "-f", "rawvideo"]
    command += ["-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(rate), "-i", "-"]
    command += [*options, "-metadata", f"comment={STAMP}"]
    with replacing(path) as file:
        ffmpeg = Popen([*command, file.name], stdin=PIPE, stderr=PIPE, restore_signals=False)
        assert ffmpeg.stdin is not None
        try:
            with suppress(BrokenPipeError):  # ffmpeg has ended, and says why below.
                yield ffmpeg.stdin
        finally:
            complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
        if ffmpeg.returncode or complaint:
            cause = complaint.partition("\n")[0] or f"it ended with status {ffmpeg.returncode}"
            raise AdpError(f"cannot write {path}: ffmpeg: {cause}")
        if path.suffix.lower() == ".gif":
            # ffmpeg writes no metadata to a GIF, so a comment block goes ahead of its last byte.
            file.seek(-1, os.SEEK_END)
            file.write(b"\x21\xfe%c%s\0;" % (len(STAMP), STAMP.encode()))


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
