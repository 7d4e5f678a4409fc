"""Files that a kill or a second process must not spoil."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from adp_core.errors import AdpError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` in one step, once it is whole."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise AdpError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def alone_in(folder: Path, command: str, wait: bool = False) -> Iterator[None]:
    """Be the only `adp command` at work in `folder`. Another is waited for, or else refuses us."""
    import fcntl  # Windows has none, and the base install must not need it.

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{command}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise AdpError(f"another `adp {command}` is running in {folder}") from None
        yield
