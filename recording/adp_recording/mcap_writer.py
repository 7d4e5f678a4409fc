"""Writes an indexed MCAP file one small, whole chunk at a time.

The `mcap` library's writer keeps an object for each chunk. At 25 chunks a second, the garbage
collector's passes over them would come to outlast a control step. Here the index is kept as bytes,
in a temporary file once it is large, so that memory stays flat.
"""

import contextlib
import os
import shutil
import struct
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode

MAGIC = b"\x89MCAP0\r\n"
MESSAGE_HEAD = struct.Struct("<BQHIQQ")
"""Opcode, length of the rest, channel, sequence, log time and publish time."""
RECORD_HEAD = struct.Struct("<BQ")
_INDEX_IN_MEMORY = 1 << 16
"""Bytes."""

Message = tuple[str, int, bytes]
"""Topic, Unix time in ns, and data."""


def _serialise(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return builder.end()


class McapWriter:
    """Creates `path`, which must not exist."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb")
        folder = str(path.parent)
        self._summary: dict[Opcode, IO[bytes]] = defaultdict(
            lambda: tempfile.SpooledTemporaryFile(_INDEX_IN_MEMORY, dir=folder)  # noqa: SIM115
        )
        self._counts: Counter[int] = Counter()
        self._records: Counter[Opcode] = Counter()
        self._span: tuple[int, int] | None = None
        self._compressor = zstandard.ZstdCompressor(level=1)

    def start(self, schemas: Mapping[str, tuple[str, str]]) -> None:
        """`schemas` has each topic's type name and definition."""
        self._channels = {topic: number for number, topic in enumerate(schemas, 1)}
        self._put(MAGIC + _serialise(records.Header("ros2", "adp")))
        for topic, (name, text) in schemas.items():
            number = self._channels[topic]
            schema = records.Schema(id=number, name=name, encoding="ros2msg", data=text.encode())
            channel = records.Channel(
                id=number,
                topic=topic,
                message_encoding="cdr",
                metadata={"offered_qos_profiles": ""},
                schema_id=number,
            )
            self._put(_serialise(schema, channel))
            self._index(Opcode.SCHEMA, schema)
            self._index(Opcode.CHANNEL, channel)

    def add_metadata(self, name: str, values: dict[str, str]) -> None:
        offset, length = self._put(_serialise(records.Metadata(name, values)))
        self._index(Opcode.METADATA_INDEX, records.MetadataIndex(offset, length, name))

    def add_attachment(self, name: str, time: int, data: bytes) -> None:
        about = {"create_time": time, "log_time": time, "name": name}
        kind = "application/octet-stream"
        offset, length = self._put(
            _serialise(records.Attachment(**about, media_type=kind, data=data))  # type: ignore[arg-type]
        )
        index = records.AttachmentIndex(offset, length, time, time, len(data), name, kind)
        self._index(Opcode.ATTACHMENT_INDEX, index)

    def add_chunk(self, messages: Sequence[Message]) -> None:
        """When this returns, the messages are with the kernel and outlive the process."""
        body = bytearray()
        places: dict[int, list[tuple[int, int]]] = {}
        for topic, time, data in messages:
            channel = self._channels[topic]
            places.setdefault(channel, []).append((time, len(body)))
            length = MESSAGE_HEAD.size - RECORD_HEAD.size + len(data)
            body += MESSAGE_HEAD.pack(Opcode.MESSAGE, length, channel, 0, time, time)
            body += data
        times = [time for _, time, _ in messages]
        first, last = min(times), max(times)
        packed = self._compressor.compress(body)
        chunk = records.Chunk("zstd", packed, last, first, zlib.crc32(body), len(body))
        data, start = _serialise(chunk), self._file.tell()
        chunk_length, offsets = len(data), {}
        for channel, entries in places.items():
            offsets[channel] = start + len(data)
            data += _serialise(records.MessageIndex(channel, entries))
            self._counts[channel] += len(entries)
        self._put(data)
        index = records.ChunkIndex(
            chunk_length=chunk_length,
            chunk_start_offset=start,
            compression=chunk.compression,
            compressed_size=len(packed),
            message_end_time=last,
            message_index_length=len(data) - chunk_length,
            message_index_offsets=offsets,
            message_start_time=first,
            uncompressed_size=len(body),
        )
        self._index(Opcode.CHUNK_INDEX, index)
        earliest, latest = self._span or (first, last)
        self._span = min(earliest, first), max(latest, last)

    def finish(self) -> None:
        """Write the summary, which other tools need in order to seek."""
        self._put(_serialise(records.DataEnd(0)))
        first, last = self._span or (0, 0)
        statistics = records.Statistics(
            attachment_count=self._records[Opcode.ATTACHMENT_INDEX],
            channel_count=len(self._channels),
            channel_message_counts=self._counts,
            chunk_count=self._records[Opcode.CHUNK_INDEX],
            message_count=self._counts.total(),
            message_end_time=last,
            message_start_time=first,
            metadata_count=self._records[Opcode.METADATA_INDEX],
            schema_count=len(self._channels),
        )
        self._index(Opcode.STATISTICS, statistics)
        groups = []
        for opcode, index in self._summary.items():
            groups.append(records.SummaryOffset(opcode, self._file.tell(), index.tell()))
            index.seek(0)
            shutil.copyfileobj(index, self._file)
        offsets, _ = self._put(_serialise(*groups))
        self._put(_serialise(records.Footer(groups[0].group_start, offsets, 0)) + MAGIC)
        os.fsync(self._file.fileno())

    def close(self) -> None:
        for file in (self._file, *self._summary.values()):
            with contextlib.suppress(OSError):  # A write that failed has raised already.
                file.close()

    def _put(self, data: bytes) -> tuple[int, int]:
        offset = self._file.tell()
        self._file.write(data)
        self._file.flush()
        return offset, len(data)

    def _index(self, opcode: Opcode, record: records.McapRecord) -> None:
        self._summary[opcode].write(_serialise(record))
        self._records[opcode] += 1
