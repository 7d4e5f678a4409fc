"""The terminal, written from a thread of its own: one that blocks holds nothing else up."""

import contextlib
import os
import queue
import shutil
import threading
import traceback

_STDOUT = 1
_CLEAR_LINE = "\x1b[K"
_MOST_WAITING = 1000


class Console:
    def __init__(self, name: str) -> None:
        self.live = os.isatty(_STDOUT)
        """Whether a status can be redrawn in place."""
        self._name, self._status = name, ""
        self._failures: set[str] = set()
        self._texts: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="console", daemon=True)
        self._thread.start()

    def say(self, text: str) -> None:
        """Print lines, or drop them if too many are waiting."""
        clear = _CLEAR_LINE * self.live
        self._put("".join(f"{clear}[{self._name}] {line}\n" for line in text.splitlines()))

    def failed(self, error: Exception) -> None:
        """Tell of an error in telemetry, once for each place that it comes from."""
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if (place := f"{frame.filename}:{frame.lineno}") not in self._failures:
            self._failures.add(place)
            self.say(f"WARNING telemetry: {error!r} at {place}. Control goes on")

    def show(self, status: str) -> None:
        """Replace the status line under the text. The terminal must be `live`."""
        self._status = status[: shutil.get_terminal_size().columns - 1]
        if self._texts.empty():
            self._put("")

    def close(self) -> None:
        self._status = ""
        self._put("")
        self._texts.put(None)
        self._thread.join(timeout=2.0)

    def _put(self, text: str) -> None:
        if self._texts.qsize() < _MOST_WAITING:
            self._texts.put(text)

    def _write(self) -> None:
        while (text := self._texts.get()) is not None:
            data = (f"{text}{_CLEAR_LINE}{self._status}\r" if self.live else text).encode(
                errors="replace"
            )
            with contextlib.suppress(OSError):  # The terminal may have been closed.
                while data:
                    data = data[os.write(_STDOUT, data) :]
