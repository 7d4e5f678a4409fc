"""The robot's built-in controller, seen through the SDK's motion switcher."""

import threading
import time
from collections.abc import Callable

from unitree_sdk2py.comm.motion_switcher.motion_switcher_client import MotionSwitcherClient

from adp_core.state import Event, Request

_POLL_PERIOD = 0.5
_RELEASE_ATTEMPTS = 10
_TIMEOUT = 5.0
"""Seconds, as in the vendor's example."""


class Switcher:
    """Needs an open `Bus`. Its calls may wait for seconds, and the SDK prints when they fail."""

    def __init__(self) -> None:
        self._client = MotionSwitcherClient()
        self._client.SetTimeout(_TIMEOUT)
        self._client.Init()

    def running(self) -> str | None:
        """The built-in controller's name: empty if it is off, and None if that is unknown."""
        try:
            _, answer = self._client.CheckMode()
        except ValueError:
            return None
        return answer.get("name") if isinstance(answer, dict) else None

    def release(self) -> bool:
        """Switch the built-in controller off. The robot goes limp."""
        for _ in range(_RELEASE_ATTEMPTS):
            if self.running() == "":
                return True
            self._client.ReleaseMode()
            time.sleep(_POLL_PERIOD)
        return False


class SwitcherWatch:
    """Talks to the switcher on a thread of its own, so that no control step waits for it."""

    def __init__(self, switcher: Switcher, name: str | None, tell: Callable[[Event], None]) -> None:
        self.name = name
        """The last answer of `Switcher.running`."""
        self.watching = True
        """Clear it while driving, to leave the robot's services alone."""
        self._switcher, self._tell = switcher, tell
        self._release = threading.Event()
        threading.Thread(target=self._run, name="switcher", daemon=True).start()

    def release(self) -> None:
        self._release.set()

    def _run(self) -> None:
        word = Request.RELEASE.value
        while True:
            if self._release.wait(_POLL_PERIOD):
                if self._switcher.release():
                    self._tell(Event("accepted", word, "the built-in controller is off"))
                else:
                    advice = "the switcher did not confirm it. Use the debug mode: L2+R2, L2+A"
                    self._tell(Event("refusal", word, advice))
                self._release.clear()
            if self.watching:
                self.name = self._switcher.running()
