"""Reads an MCAP file from front to back, and gives all that is whole in one that is not.

It needs no index, which a killed writer never wrote, and never trusts a length in the file.
"""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import lz4.frame
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from adp_core.errors import AdpError
from adp_recording.mcap_writer import MAGIC, MESSAGE_HEAD, RECORD_HEAD

MAX_RECORD_BYTES = 256 * 1024 * 1024
"""Of a record, and of a chunk once it is unpacked."""

Received = tuple[str, str, int, bytes]
"""Topic, type name, Unix time in ns, and data."""

_DAMAGE = (
    McapError,
    struct.error,
    ValueError,
    KeyError,
    OverflowError,
    RuntimeError,
    zstandard.ZstdError,
)
_MESSAGE = int(Opcode.MESSAGE)
_STAMP = struct.Struct("<HIQ")
_DATA_AT = MESSAGE_HEAD.size - RECORD_HEAD.size


class McapFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata: dict[str, dict[str, str]] = {}
        """Like `attachments`, those ahead of the first message, by name."""
        self.attachments: dict[str, bytes] = {}
        self.problems: list[str] = []
        """What was wrong with the file, as far as it was last read."""
        self._schemas: dict[int, str] = {0: ""}
        self._channels: dict[int, tuple[str, str]] = {}
        self._zstd = zstandard.ZstdDecompressor()
        try:
            for opcode, body in self._records(lambda _: None):
                if opcode in (Opcode.CHUNK, Opcode.MESSAGE):
                    break
                if opcode == Opcode.METADATA:
                    record = records.Metadata.read(_stream(body))
                    self.metadata[record.name] = record.metadata
                elif opcode == Opcode.ATTACHMENT:
                    attachment = records.Attachment.read(_stream(body))
                    self.attachments[attachment.name] = attachment.data
        except _DAMAGE:
            raise AdpError(f"{path} is damaged ahead of its first message") from None

    def messages(self, advance: Callable[[int], object]) -> Iterator[Received]:
        """In the file's order. `advance` hears of each number of bytes read."""
        damaged = count = expected = 0
        for opcode, body in self._records(advance):
            try:
                if opcode == Opcode.STATISTICS:
                    expected = records.Statistics.read(_stream(body)).message_count
                if opcode == Opcode.CHUNK:
                    found = self._in_chunk(records.Chunk.read(_stream(body)))
                else:
                    found = self._take(opcode, body, 0, len(body))
            except _DAMAGE:
                damaged += 1
            else:
                count += len(found)
                yield from found
        if damaged or count < expected:
            self.problems.append(f"{self.path.name} is damaged: only what is whole was read")

    def _records(self, advance: Callable[[int], object]) -> Iterator[tuple[int, bytes]]:
        self.problems = []
        with self.path.open("rb") as file:
            file.read(len(MAGIC))
            while len(head := file.read(RECORD_HEAD.size)) == RECORD_HEAD.size:
                opcode, length = RECORD_HEAD.unpack(head)
                # After a power cut a file can end in zeros.
                if not opcode or length > MAX_RECORD_BYTES:
                    break
                if len(body := file.read(length)) < length:
                    break
                advance(len(head) + length)
                if opcode == Opcode.FOOTER and file.read(len(MAGIC)) == MAGIC:
                    return
                yield opcode, body
        self.problems.append(f"{self.path.name} is cut short: only what is whole was read")

    def _in_chunk(self, chunk: records.Chunk) -> list[Received]:
        size = min(chunk.uncompressed_size, MAX_RECORD_BYTES)
        if chunk.compression == "zstd":
            body = self._zstd.stream_reader(chunk.data).read(size)
        elif chunk.compression == "lz4":
            body = lz4.frame.LZ4FrameDecompressor().decompress(chunk.data, size)
        else:
            body = chunk.data
        if len(body) != chunk.uncompressed_size:
            raise ValueError("wrong size")
        if chunk.uncompressed_crc and chunk.uncompressed_crc != zlib.crc32(body):
            raise ValueError("wrong CRC")
        found, at = [], 0
        while at < len(body):
            opcode, length = RECORD_HEAD.unpack_from(body, at)
            if not opcode:
                raise ValueError("no record")
            at += RECORD_HEAD.size + length
            found += self._take(opcode, body, at - length, at)
        return found

    def _take(self, opcode: int, body: bytes, start: int, end: int) -> list[Received]:
        if opcode == _MESSAGE:
            number, _, time = _STAMP.unpack_from(body, start)
            topic, kind = self._channels[number]
            return [(topic, kind, time, body[start + _DATA_AT : end])]
        if opcode == Opcode.SCHEMA:
            schema = records.Schema.read(_stream(body[start:end]))
            self._schemas[schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            channel = records.Channel.read(_stream(body[start:end]))
            self._channels[channel.id] = channel.topic, self._schemas[channel.schema_id]
        return []


def _stream(body: bytes) -> ReadDataStream:
    return ReadDataStream(io.BytesIO(body))
