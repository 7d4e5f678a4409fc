"""Reads an MCAP file from front to back, and gives all that is whole in one that is not.

The `mcap` library parses the records. Its own readers would stop at the first damaged chunk.
"""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lz4.frame
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC as MAGIC

from adp_core.errors import AdpError
from adp_recording.cdr import MALFORMED

MAX_RECORD_BYTES = 256 * 1024 * 1024
"""Of a record, and of a chunk once it is unpacked."""

Received = tuple[str, str, int, bytes]
"""Topic, type name, Unix time in ns, and data."""

_HEAD, _STAMP = struct.Struct("<BQ"), struct.Struct("<H4xQ8x")
_MESSAGE, _CHUNK = Opcode.MESSAGE.value, Opcode.CHUNK.value
_KINDS = ("Schema", "Channel", "Chunk", "Metadata", "Attachment", "Statistics")
_RECORDS = {Opcode[kind.upper()].value: getattr(records, kind) for kind in _KINDS}
_DAMAGE = (*MALFORMED, McapError, zstandard.ZstdError, OverflowError, RuntimeError)


class McapFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata: dict[str, dict[str, str]] = {}
        """Like `attachments`, those ahead of the first message, by name."""
        self.attachments: dict[str, bytes] = {}
        self.problems: list[str] = []
        """What was wrong with the file, as far as it was last read."""
        try:
            for opcode, body in self._bodies(lambda _: None):
                if opcode in (_CHUNK, _MESSAGE):
                    break
                if opcode == Opcode.METADATA:
                    self.metadata |= {one.name: one.metadata for one in _parse(opcode, body)}
                elif opcode == Opcode.ATTACHMENT:
                    self.attachments |= {one.name: one.data for one in _parse(opcode, body)}
        except _DAMAGE:
            raise AdpError(f"{path} is damaged ahead of its first message") from None

    def messages(self, advance: Callable[[int], object]) -> Iterator[Received]:
        """In the file's order. `advance` is called with each number of bytes read."""
        damaged, missing, types, channels = False, 0, {0: ""}, dict[int, tuple[str, str]]()
        for opcode, body in self._bodies(advance):
            try:
                for record in _parse(opcode, body):
                    if type(record) is tuple:
                        yield *channels[record[0]], record[1], record[2]
                        missing -= 1
                    elif isinstance(record, records.Schema):
                        types[record.id] = record.name
                    elif isinstance(record, records.Channel):
                        channels[record.id] = record.topic, types[record.schema_id]
                    elif isinstance(record, records.Statistics):
                        missing += record.message_count
            except _DAMAGE:
                damaged = True
        if damaged or missing > 0:
            self.problems.append(f"{self.path.name} is damaged: only what is whole was read")

    def _bodies(self, advance: Callable[[int], object]) -> Iterator[tuple[int, bytes]]:
        self.problems = []
        with self.path.open("rb") as file:
            file.read(len(MAGIC))
            while len(head := file.read(_HEAD.size)) == _HEAD.size:
                opcode, length = _HEAD.unpack(head)
                # After a power cut a file can end in zeros.
                if (
                    not opcode
                    or length > MAX_RECORD_BYTES
                    or len(body := file.read(length)) < length
                ):
                    break
                advance(len(head) + length)
                if opcode == Opcode.FOOTER and file.read(len(MAGIC)) == MAGIC:
                    return
                yield opcode, body
        self.problems.append(f"{self.path.name} is cut short: only what is whole was read")


def _parse(opcode: int, body: bytes) -> list[Any]:
    """The record, or those in it if it is a chunk. Empty for a kind that is not needed."""
    if opcode == _MESSAGE:
        # Channel, time and data. With the library's messages, reading a log takes twice as long.
        return [(*_STAMP.unpack_from(body), body[_STAMP.size :])]
    stream = ReadDataStream(io.BytesIO(body))
    if opcode != _CHUNK:
        return [_RECORDS[opcode].read(stream)] if opcode in _RECORDS else []
    # The library would unpack a chunk to any size that the file claims.
    chunk = records.Chunk.read(stream)
    data, size = chunk.data, min(chunk.uncompressed_size, MAX_RECORD_BYTES)
    if chunk.compression == "zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data).read(size)
    elif chunk.compression == "lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
    if len(data) != chunk.uncompressed_size or chunk.uncompressed_crc not in (0, zlib.crc32(data)):
        raise ValueError("wrong size or CRC")
    found, end = [], 0
    while end < len(data):
        opcode, length = _HEAD.unpack_from(data, end)
        if opcode in (0, _CHUNK):
            raise ValueError("no record that a chunk may hold")
        end += _HEAD.size + length
        found += _parse(opcode, data[end - length : end])
    return found
