"""Reads an MCAP file from front to back, and gives all that is whole in one that is not.

The `mcap` library parses the records. Its own readers would stop at the first damaged chunk.
"""

import io
import itertools
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC as MAGIC

from adp_recording.cdr import MALFORMED

MAX_RECORD_BYTES = 256 * 1024 * 1024
"""Of a record, and of a chunk once it is unpacked."""

Received = tuple[str, str, int, bytes]
"""Topic, type name, Unix time in ns, and data."""

_HEAD, _STAMP = struct.Struct("<BQ"), struct.Struct("<H4xQ8x")
_MESSAGE, _CHUNK = Opcode.MESSAGE.value, Opcode.CHUNK.value
_KINDS = ("Schema", "Channel", "Metadata", "Attachment", "Statistics")
_RECORDS = {Opcode[kind.upper()].value: getattr(records, kind) for kind in _KINDS}
_DAMAGE = (*MALFORMED, McapError, zstandard.ZstdError, OverflowError, RuntimeError)
_FILE_START = re.escape(MAGIC + bytes([Opcode.HEADER]))
# A chunk's opcode, its length, two times, a size, a CRC, and the name of its compression.
_CHUNK_START = rb"\x06.{4}\0{4}.{20}\0{4}.{4}(?:\x04\0{3}zstd|\x03\0{3}lz4|\0{4})"
_BLOCK, _OVERLAP = 1 << 20, 64
"""Bytes that are searched at a time, and more than any pattern's length."""


class McapFile:
    """The bytes of `path` in `span`, which are one MCAP file."""

    def __init__(self, path: Path, span: tuple[int, int]) -> None:
        self.path, self._span, self.size = path, span, span[1] - span[0]
        self.metadata: dict[str, dict[str, str]] = {}
        """Like `attachments`, those ahead of the first message, by name."""
        self.attachments: dict[str, bytes] = {}
        self.problems: list[str] = []
        """What was wrong with the file, as far as it was last read."""
        self._types, self._channels = {0: ""}, dict[int, tuple[str, str]]()
        self._unpacker = zstandard.ZstdDecompressor()
        next(self.messages(lambda _: None), None)

    @classmethod
    def all_in(cls, path: Path) -> list["McapFile"]:
        """More than one, if files were joined end to end."""
        starts, size = [0], path.stat().st_size
        with path.open("rb") as file:
            while starts[-1] < size:
                starts.append(_find(file, _FILE_START, starts[-1] + 1, size))
        return [cls(path, span) for span in itertools.pairwise(starts)]

    def messages(self, advance: Callable[[int], object]) -> Iterator[Received]:
        """In the file's order. `advance` is called with each number of bytes read."""
        (start, end), pattern = self._span, _CHUNK_START
        at = searched = start + len(MAGIC)
        self.problems, self._promised = [], 0
        failed = damaged = closed = False
        count = 0
        with self.path.open("rb") as file:
            while at < end and not closed:
                file.seek(at)
                try:
                    opcode, length = _HEAD.unpack(head := file.read(_HEAD.size))
                    # After a power cut a file can end in zeros.
                    if not opcode or length > min(MAX_RECORD_BYTES, end - file.tell()):
                        raise ValueError("no record")
                    found = self._parse(opcode, file.read(length))
                except _DAMAGE:
                    # A wrong length may have led past whole records, so the search goes back.
                    at = _find(file, pattern, searched, end)
                    searched, failed = at + 1, True
                    continue
                closed = opcode == Opcode.FOOTER and file.read(len(MAGIC)) == MAGIC
                if found:
                    pattern = _CHUNK_START if opcode == _CHUNK else re.escape(head)
                    searched, damaged, count = at + 1, failed, count + len(found)
                    yield from found
                at += _HEAD.size + length
                advance(_HEAD.size + length)
            file.seek(max(end - len(MAGIC), start + 1))
            closed = closed or file.read(end - file.tell()) == MAGIC
        if damaged or (closed and failed) or count < self._promised:
            self.problems.append(f"{self.path.name} is damaged: only what is whole was read")
        if not closed:
            self.problems.append(f"{self.path.name} is cut short: only what is whole was read")

    def _parse(self, opcode: int, body: bytes) -> list[Received]:
        """The messages in a record. Other kinds of record are noted."""
        if opcode == _CHUNK:
            return self._messages_in(self._unpack(body))
        if opcode == _MESSAGE:
            return self._messages_in(_HEAD.pack(opcode, len(body)) + body)
        if opcode in _RECORDS:
            record = _RECORDS[opcode].read(ReadDataStream(io.BytesIO(body)))
            if isinstance(record, records.Schema):
                self._types[record.id] = record.name
            elif isinstance(record, records.Channel):
                self._channels[record.id] = record.topic, self._types[record.schema_id]
            elif isinstance(record, records.Metadata):
                self.metadata[record.name] = record.metadata
            elif isinstance(record, records.Attachment):
                self.attachments[record.name] = record.data
            else:
                self._promised = record.message_count
        return []

    def _unpack(self, body: bytes) -> bytes:
        # The library would unpack a chunk to any size that the file claims.
        chunk = records.Chunk.read(ReadDataStream(io.BytesIO(body)))
        data, size = chunk.data, min(chunk.uncompressed_size, MAX_RECORD_BYTES)
        if chunk.compression == "zstd":
            data = self._unpacker.stream_reader(data).read(size)
        elif chunk.compression == "lz4":
            data = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
        if len(data) != size or chunk.uncompressed_crc not in (0, zlib.crc32(data)):
            raise ValueError("wrong size or CRC")
        return data

    def _messages_in(self, data: bytes) -> list[Received]:
        """With the library's message records, reading a log takes twice as long."""
        found, end, channels = [], 0, self._channels
        while end < len(data):
            opcode, length = _HEAD.unpack_from(data, end)
            start = end + _HEAD.size
            end = start + length
            if opcode == _MESSAGE:
                channel, stamp = _STAMP.unpack_from(data, start)
                found.append((*channels[channel], stamp, data[start + _STAMP.size : end]))
            elif opcode in (0, _CHUNK):
                raise ValueError("no record that a chunk may hold")
            else:
                self._parse(opcode, data[start:end])
        return found


def _find(file: BinaryIO, pattern: bytes, start: int, end: int) -> int:
    """The first place of a regular expression from `start` on, or else `end`."""
    for at in range(start, end, _BLOCK):
        file.seek(at)
        if match := re.search(pattern, file.read(min(_BLOCK + _OVERLAP, end - at)), re.DOTALL):
            return at + match.start()
    return end
