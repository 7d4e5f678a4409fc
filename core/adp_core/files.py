"""Writes users' files whole or not at all, and never over a file that the user did not mean.

A command calls `FileKind.check_output` for each of its outputs before it does any long work, and
writes them with `replacing` or `write_files`.
"""

import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from adp_core.errors import AdpError

STAMP = "Written by ADP"
"""Goes into the metadata of a plot or a video, where nothing else tells ours from the user's."""


@dataclass(frozen=True)
class FileKind:
    """A kind of output, which is recognised by its content."""

    name: str
    """For messages, with its article: "a policy file"."""
    signature: bytes
    """A regular expression that is found in every file of this kind. Its dot matches any byte."""
    suffixes: tuple[str, ...] = ()
    """The file's name must end in one of them, if there are any."""

    def matches(self, path: Path) -> bool:
        """Whether `path` is a file of this kind."""
        if not (path.is_file() and path.stat().st_size):
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return bool(re.search(self.signature, data, re.DOTALL))

    def check_output(
        self, path: Path | None, force: bool = False, inputs: Iterable[Path | str | None] = ()
    ) -> None:
        """Refuse `path`, unless it is None or can be written with nothing lost. Creates nothing.

        Without `force`, only an empty file or one of this kind may be replaced. One of the
        command's `inputs` never is.
        """
        if path is None:
            return
        with _writing(path):
            if path.exists() and not path.is_file():
                what = "a folder" if path.is_dir() else "no ordinary file"
                raise AdpError(f"cannot write {path}: it is {what}. Give the name of a file")
            if self.suffixes and path.suffix.lower() not in self.suffixes:
                raise AdpError(f"{path} must end in {' or '.join(self.suffixes)}")
            if path.exists():
                if any(given and Path(given).exists() and path.samefile(given) for given in inputs):
                    raise AdpError(f"that would overwrite the input {path}. Give another name")
                if not force and path.stat().st_size and not self.matches(path):
                    raise AdpError(f"{path} exists, and is not {self.name}. --force replaces it")
                path.open("ab").close()
            folder = next(folder for folder in path.resolve().parents if folder.exists())
            tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` in one step, once it is whole."""
    target = path.resolve()
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_files(contents: Mapping[Path, bytes | str]) -> None:
    """Write files that belong together: none is replaced until all are whole. Text is UTF-8."""
    with ExitStack() as stack:
        for path, content in contents.items():
            file = stack.enter_context(replacing(path))
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AdpError(f"cannot write {path}: {error.strerror or error}") from None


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
