"""Opens a log of ours or a rosbag2 recording, to be read as a stream."""

import copy
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pydantic
from tqdm import tqdm

from adp_core.control_settings import ControlSettings
from adp_core.errors import AdpError
from adp_core.policy import Policy
from adp_recording import mcap_reader, messages, sqlite_reader
from adp_recording.cdr import MALFORMED
from adp_recording.mcap_reader import McapFile, Received
from adp_recording.messages import LoggedStep
from adp_recording.sqlite_reader import SqliteFile

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Log:
    """`path` is an `.mcap` or `.db3` file, or the folder of a rosbag2 recording."""

    def __init__(self, path: Path | str) -> None:
        path = Path(path).expanduser()
        files = [
            file for part in (_parts(path) if path.is_dir() else [path]) for file in _open(part)
        ]
        self._joined = [] if path.is_dir() else files[1:]
        self._take(path, files if path.is_dir() else files[:1])

    @classmethod
    def of(cls, given: "Path | str | Log") -> "Log":
        return given if isinstance(given, Log) else cls(given)

    def _take(self, path: Path, files: list[McapFile | SqliteFile]) -> None:
        self.path, self._files = path, files
        self.part = 0
        """From 1, for each of the logs that `split` finds joined in one file."""
        self.metadata: dict[str, str] = {}
        """ADP's record about the run. It is empty in the recordings of other programs."""
        self._policy: bytes | None = None
        for file in files:
            if isinstance(file, McapFile) and messages.METADATA in file.metadata:
                if len(files) > 1:
                    raise AdpError(f"{path} holds logs of several runs: name the files")
                self.metadata = file.metadata[messages.METADATA]
                self._policy = file.attachments.get(messages.POLICY_ATTACHMENT)
        self._version = version = self.metadata.get("version")
        if self.metadata and version not in ("1", str(messages.VERSION)):
            raise AdpError(
                f"{path} has log format {version!r:.20}, and this ADP reads 1 to {messages.VERSION}"
            )

    def split(self) -> list["Log"]:
        """This log or, for a file in which several were joined end to end, each of them."""
        if not self._joined:
            return [self]
        logs = []
        for part, file in enumerate([*self._files, *self._joined], 1):
            logs.append(log := copy.copy(self))
            log._take(self.path, [file])
            log.part, log._joined = part, []
        return logs

    @property
    def size(self) -> int:
        """Bytes."""
        return sum(file.size for file in self._files)

    @property
    def ours(self) -> bool:
        """Whether ADP recorded it."""
        return bool(self.metadata)

    @property
    def truth_only(self) -> bool:
        """Whether it is the bridge's file, with nothing that a robot would report."""
        return self.ours and "settings" not in self.metadata

    @property
    def controller_revision(self) -> str:
        """That of the controller which recorded it."""
        return self.metadata.get("controller", "1")

    @property
    def problems(self) -> list[str]:
        """Cuts and damage. All are known only once the messages have been read to their end."""
        problems = [problem for file in self._files for problem in file.problems]
        if self._joined:
            count = 1 + len(self._joined)
            problems.append(f"{self.path.name} is {count} logs joined, and only the first was read")
        return problems

    def lacks(self, what: str) -> AdpError:
        """The error for a log without `what`."""
        return AdpError("; ".join([f"{self.path} has no {what}", *self.problems]))

    def policy(self) -> Policy:
        if self._policy is None:
            raise self.lacks("policy in it, as the logs of the node and of sim2sim have")
        try:
            return Policy.load(self._policy)
        except AdpError as error:
            raise AdpError(f"{self.path}: {error}") from None

    def settings(self) -> ControlSettings:
        if "settings" not in self.metadata:
            raise self.lacks("control steps, as the logs of the node and of sim2sim have")
        try:
            return ControlSettings.model_validate_json(self.metadata["settings"])
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise AdpError(f"{self.path} has bad settings: {place}: {problem['msg']}") from None

    def messages(self, progress: bool = False) -> Iterator[Received]:
        hidden = not progress or None
        with tqdm(
            None, self.path.name, self.size, False, unit="B", unit_scale=True, disable=hidden
        ) as bar:
            for file in self._files:
                received = file.messages(bar.update)
                yield from map(_from_version_1, received) if self._version == "1" else received

    def steps(self, progress: bool = False) -> Iterator[LoggedStep]:
        for topic, _, _, data in self.messages(progress):
            if topic == messages.STEP_TOPIC:
                try:
                    yield messages.decode_step(data)
                except MALFORMED:
                    raise AdpError(f"{self.path} has a malformed message on {topic}") from None


def _from_version_1(message: Received) -> Received:
    topic, kind, stamp, data = message
    is_step = topic == messages.STEP_TOPIC
    return topic, kind, stamp, messages.step_from_version_1(data) if is_step else data


def _parts(folder: Path) -> list[Path]:
    """The files of a recording, which rosbag2 numbers. Its metadata.yaml is not needed."""
    files = [path for path in folder.iterdir() if path.suffix in (".mcap", ".db3")]
    files = files or list(folder.glob("*.zstd"))
    if not files:
        raise AdpError(f"{folder} holds no .mcap or .db3 file")
    if len({re.sub(r"_\d+$", "", path.stem) for path in files}) > 1 and files[0].suffix != ".zstd":
        raise AdpError(f"{folder} holds logs of several runs: name the files")
    return sorted(files, key=lambda path: (len(path.name), path.name))


def _open(path: Path) -> list[McapFile | SqliteFile]:
    if not path.is_file():
        raise AdpError(f"cannot read {path}: {'not a file' if path.exists() else 'no such file'}")
    magic = mcap_reader.MAGIC
    try:
        with path.open("rb") as file:
            start = file.read(len(sqlite_reader.MAGIC))
            file.seek(-min(len(start), len(magic)), os.SEEK_END)
            end = file.read()
    except OSError as error:
        raise AdpError(f"cannot read {path}: {error.strerror}") from None
    if not start:
        raise AdpError(f"{path} is empty")
    if start == sqlite_reader.MAGIC:
        return [SqliteFile(path)]
    if start.startswith(_ZSTD_MAGIC):
        raise AdpError(f"{path} is compressed as a whole. Unpack it first, with: zstd -d")
    if magic.startswith(start[: len(magic)]) or end == magic:
        return [*McapFile.all_in(path)]
    raise AdpError(f"{path} is no log: it is neither an MCAP file nor a rosbag2 SQLite file")
