"""The robot's built-in controller, seen through the SDK's motion switcher."""

import threading
import time
from collections.abc import Callable

from unitree_sdk2py.comm.motion_switcher.motion_switcher_client import MotionSwitcherClient

from adp_core.state import Event, Request

_POLL_PERIOD = 0.25
_RELEASE_ATTEMPTS = 20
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

    def release(self) -> None:
        """Ask it to switch the built-in controller off. The robot goes limp."""
        self._client.ReleaseMode()


class SwitcherWatch:
    """Talks to the switcher on a thread of its own, so that no control step waits for it."""

    def __init__(self, switcher: Switcher, name: str | None, tell: Callable[[Event], None]) -> None:
        self.name = name
        """The last answer of `Switcher.running`."""
        self.watching = True
        """Clear it while driving, to leave the robot's services alone."""
        self.releasing = False
        """Set it to release the built-in controller, and clear it as soon as that is unsafe."""
        self._switcher, self._tell = switcher, tell
        threading.Thread(target=self._run, name="switcher", daemon=True).start()

    def _run(self) -> None:
        while True:
            if self.releasing:
                self._tell(self._release())
                self.releasing = False
            elif self.watching:
                self.name = self._switcher.running()
            time.sleep(_POLL_PERIOD)

    def _release(self) -> Event:
        word = Request.RELEASE.value
        for _ in range(_RELEASE_ATTEMPTS):
            self.name = self._switcher.running()
            if self.name == "":
                return Event("accepted", word, "the built-in controller is off")
            if not self.releasing:
                return Event("refusal", word, "the robot was moved meanwhile: hoist it, and retry")
            self._switcher.release()
            time.sleep(_POLL_PERIOD)
        advice = "the switcher did not confirm it. Use the vendor's debug mode: L2+B, then L2+R2"
        return Event("refusal", word, advice)
