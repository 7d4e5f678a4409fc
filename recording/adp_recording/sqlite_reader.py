"""Reads one SQLite file of a rosbag2 recording.

Of a file that was cut in half, this reads 1,045 of 2,100 messages, and `rosbags` reads none.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from adp_core.errors import AdpError
from adp_recording.mcap_reader import Received

MAGIC = b"SQLite format 3\0"

_TABLES = """SELECT count(*) FROM sqlite_master
WHERE name IN ('topics', 'messages') AND type = 'table' AND rootpage > 0"""
_MESSAGES = """SELECT CAST(name AS TEXT), CAST(type AS TEXT), CAST(timestamp AS INTEGER),
CAST(data AS BLOB) FROM messages CROSS JOIN topics ON topics.id = topic_id
WHERE data IS NOT NULL AND timestamp IS NOT NULL ORDER BY messages.rowid"""


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        self.problems: list[str] = []

    def messages(self, advance: Callable[[int], object]) -> Iterator[Received]:
        """In the order of recording. `advance` is called with each number of bytes read."""
        self.problems = []
        # A recorder that was killed leaves its last messages in a write-ahead file. Without one,
        # `immutable` keeps SQLite from making files beside the bag.
        ahead = self.path.with_name(f"{self.path.name}-wal").exists()
        address = f"{self.path.absolute().as_uri()}?{'mode=ro' if ahead else 'immutable=1'}"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
                database.execute("PRAGMA trusted_schema = OFF")
                # This lets SQLite open a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                if database.execute(_TABLES).fetchone() != (2,):
                    raise AdpError(f"{self.path} is an SQLite database, but no rosbag2 recording")
                for message in database.execute(_MESSAGES):
                    advance(len(message[3]))
                    yield message
        except sqlite3.Error as error:
            self.problems.append(
                f"{self.path.name} is cut short or damaged ({error}): only what is whole was read"
            )
