"""Writes an indexed MCAP file with the `mcap` library, one small, whole chunk at a time."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mcap import records, writer
from mcap.data_stream import RecordBuilder

Message = tuple[str, int, bytes]
"""Topic, Unix time in ns, and data."""


class McapWriter(writer.Writer):
    """Creates `path`, which must not exist."""

    def __init__(self, path: Path) -> None:
        self._file, self._index = path.open("xb"), _ChunkIndexes(path.parent)
        super().__init__(self._file)
        self._Writer__chunk_indices = self._index

    def begin(self, schemas: Mapping[str, tuple[str, str]]) -> None:
        """`schemas` has each topic's type name and definition."""
        self.start("ros2", "adp")
        self._channels, qos = dict[str, int](), {"offered_qos_profiles": ""}
        for topic, (name, text) in schemas.items():
            schema = self.register_schema(name, "ros2msg", text.encode())
            channel = self._channels[topic] = self.register_channel(topic, "cdr", schema, qos)
            # The library has these in the first chunk alone, where damage would cost the whole log.
            self._file.write(_bytes(records.Schema(schema, text.encode(), "ros2msg", name)))
            self._file.write(_bytes(records.Channel(channel, topic, "cdr", qos, schema)))

    def add_chunk(self, messages: Sequence[Message]) -> None:
        """When this returns, the messages are with the kernel and outlive the process."""
        for topic, time, data in messages:
            self.add_message(self._channels[topic], time, data, time)
        self.flush()

    def finish(self) -> None:
        """Write the summary, which other tools need in order to seek."""
        super().finish()
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        for file in self._file, self._index.file:
            with suppress(OSError):  # A write that failed has raised already.
                file.close()


class _ChunkIndexes:
    """Takes the place of the library's list of chunk indexes, and keeps them in a temporary file.

    With the list, an hour of recording took 39 MB and made a full garbage collection last 14 ms,
    which is most of a control period.
    """

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.SpooledTemporaryFile(1 << 16, dir=str(folder))  # noqa: SIM115

    def append(self, index: records.ChunkIndex) -> None:
        self.file.write(_bytes(index))

    def __iter__(self) -> Iterator["_ChunkIndexes"]:
        yield self

    def write(self, builder: RecordBuilder) -> None:
        self.file.seek(0)
        builder.write(self.file.read())


def _bytes(record: records.McapRecord) -> bytes:
    record.write(builder := RecordBuilder())
    return builder.end()
