"""Reads a force gauge's CSV, as a spreadsheet saves it, and pairs its pulses with the pushes."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_experiments.logs.pushes import LEAST_IMPULSE, FoundPush, runs

MAX_BYTES = 32 * 1024 * 1024
MATCH = 0.25
"""Seconds within which the middles of a pulse and of a push must meet."""

_SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3}
_SECONDS |= {"milliseconds": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60.0}
_NEWTONS = {"n": 1.0, "newton": 1.0, "newtons": 1.0, "kn": 1e3, "dan": 10.0, "gf": 0.00980665}
_NEWTONS |= {"kgf": 9.80665, "kg": 9.80665, "lbf": 4.448222, "lb": 4.448222, "lbs": 4.448222}
_NEWTONS |= {"ozf": 0.2780139}
_TIME_WORDS = {"time", "t", "timestamp", "elapsed", "seconds"}
_FORCE_WORDS = {"force", "f", "load"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:[\d./-]+[ T])?(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)")
_QUIET = 0.03
"""Share of a pulse's peak under which it has ended."""
_LEAST_PEAK = 25.0


@dataclass(frozen=True)
class Pulse:
    middle: float
    """Seconds on the gauge's clock, at which half the impulse has been given."""
    impulse: float
    """N s."""


def read_gauge(path: Path) -> list[Pulse]:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise AdpError(
            f"{path} is not a file of at most {MAX_BYTES >> 20} MiB, as a gauge's must be"
        )
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    try:
        if "\0" in text:
            raise ValueError("it is no UTF-8 text. Save it from the spreadsheet as CSV")
        return _pulses(*_parse(text))
    except (ValueError, csv.Error) as error:
        raise AdpError(f"cannot read the gauge file {path}: {error}") from None


def pair(
    pulses: Sequence[Pulse], pushes: Sequence[FoundPush], start: float, offset: float | None
) -> tuple[list[float | None], float | None]:
    """The measured impulse of each push, and the seconds that were added to the gauge's clock.

    Without an `offset`, it is the one that pairs the most. Between equals, the log's own clock
    wins, counted from 0 or from its Unix time `start`.
    """
    if not (pulses and pushes):
        return [None] * len(pushes), offset
    gauge = np.array([pulse.middle for pulse in pulses])
    gaps = np.array([push.time + push.duration / 2 for push in pushes])[:, None] - gauge
    if offset is None:
        every = np.sort(gaps.ravel())
        counts = np.searchsorted(every, every + MATCH) - np.searchsorted(every, every - MATCH)
        best = every[counts == counts.max()]
        if np.ptp(best) > 2 * MATCH:
            best = best[(np.abs(best) < MATCH) | (np.abs(best + start) < MATCH)]
        if not len(best) or counts.max() < min(gaps.shape) / 2:
            raise AdpError(
                f"cannot tell how the gauge's {len(pulses)} pulses line up with the log's "
                f"{len(pushes)} pushes. Give --gauge-offset, the seconds to add to its times"
            )
        offset = float(np.median(best))
    misses = np.abs(gaps - offset)
    return [pulses[row.argmin()].impulse if row.min() < MATCH else None for row in misses], offset


def _parse(text: str) -> tuple[Array, Array]:
    """Seconds and newtons."""
    last = next((line for line in reversed(text.splitlines()) if re.search(r"\d", line)), "")
    delimiter = next((mark for mark in ";\t" if mark in last), ",")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    lines = [(number, row) for number, row in lines if any(row)]
    begins = next((i for i, (_, row) in enumerate(lines) if sum(map(_is_value, row)) >= 2), None)
    if begins is None:
        raise ValueError(
            "it has no rows with a time and a force as plain numbers. Units belong in the heading "
            "or in a column of their own"
        )
    first = lines[begins][1]
    filled = [column for column, cell in enumerate(first) if _is_value(cell)]
    # A heading may take two rows, the second with the units.
    headings = [row for _, row in lines[max(begins - 2, 0) : begins] if len(row) > filled[-1]]
    headings = [row for row in headings if not any(map(_is_value, row))]
    names = [
        " ".join(row[c] for row in headings if c < len(row)).casefold() for c in range(len(first))
    ]
    time_at, force_at = _columns(names, filled)
    unit_cells = [cell.casefold() for cell in first if cell.casefold() in _NEWTONS]
    data = lines[begins:]
    decimal = _decimal_mark([c for _, row in data for c in row if _NUMBER.fullmatch(c)])
    table = np.array([[_value(line, at, decimal) for at in (time_at, force_at)] for line in data])
    time = table[:, 0] * _unit(names[time_at], _SECONDS)
    if len(time) < 3:
        raise ValueError("it has fewer than three readings")
    if (back := np.flatnonzero(np.diff(time) <= 0)).size:
        raise ValueError(f"line {data[back[0] + 1][0]}: the time does not increase")
    if (spacing := np.median(np.diff(time))) > 0.11:
        raise ValueError(
            f"its readings are {spacing:g} s apart, too far for a push. If the times are in "
            "another unit, say so in the heading, such as 'time (ms)'"
        )
    return time, table[:, 1] * _unit(" ".join([names[force_at], *unit_cells]), _NEWTONS)


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _CLOCK.fullmatch(cell))


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", heading))


def _columns(names: list[str], filled: list[int]) -> tuple[int, int]:
    times = [c for c in filled if _words(names[c]) & (_TIME_WORDS | set(_SECONDS))]
    forces = [c for c in filled if _words(names[c]) & (_FORCE_WORDS | set(_NEWTONS))]
    if len(times) == len(forces) == 1 and times != forces:
        return times[0], forces[0]
    if len(filled) != 2:
        raise ValueError(
            f"it has {len(filled)} columns of numbers. Head one 'time' and one 'force'"
        )
    swapped = times == filled[1:] or forces == filled[:1]
    return (filled[1], filled[0]) if swapped else (filled[0], filled[1])


def _unit(heading: str, units: dict[str, float]) -> float:
    factors = {units[word] for word in _words(heading) if word in units}
    bracketed = re.search(r"[(\[]([^:]+)[)\]]", heading)
    if len(factors) > 1 or (bracketed and not factors):
        raise ValueError(f"the unit of '{heading:.40}' is not one of {', '.join(units)}")
    return factors.pop() if factors else 1.0


def _decimal_mark(cells: list[str]) -> str:
    both = next((cell for cell in cells if "." in cell and "," in cell), None)
    if both is not None:
        return "." if both.rfind(".") > both.rfind(",") else ","
    marks = [mark for mark in ".," if any(mark in cell for cell in cells)]
    if len(marks) > 1:
        raise ValueError("some numbers have a point and some a comma. Save them all with one")
    return marks[0] if marks else "."


def _value(line: tuple[int, list[str]], column: int, decimal: str) -> float:
    number, row = line
    cell = row[column] if column < len(row) else ""
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    plain = cell.replace("," if decimal == "." else ".", "").replace(",", ".")
    if not _NUMBER.fullmatch(cell) or plain.count(".") > 1 or not math.isfinite(float(plain)):
        raise ValueError(f"line {number}: {cell!r:.40} is not a number")
    return float(plain)


def _pulses(time: Array, force: Array) -> list[Pulse]:
    """Gauges read a push as either sign, and seldom as exactly zero at rest."""
    zero = np.median(force)
    ends = force[[0, -1]]
    if np.abs(ends - zero).min() > _LEAST_PEAK:
        # The file holds little else than the push.
        zero = ends[np.abs(ends).argmin()]
    size = np.abs(force - zero)
    # A gauge that records only during a push leaves long gaps between them.
    span = np.minimum(np.gradient(time), 3 * np.median(np.diff(time)))
    pulses, done = [], 0
    for first, last in runs(size > _LEAST_PEAK):
        if first < done:
            continue
        quiet = _QUIET * size[first:last].max()
        while first > done and size[first - 1] > quiet:
            first -= 1
        while last < len(size) and size[last] > quiet:
            last += 1
        done, given = last, np.cumsum(size[first:last] * span[first:last])
        if given[-1] >= LEAST_IMPULSE / 2:
            pulses.append(
                Pulse(float(time[first + np.searchsorted(given, given[-1] / 2)]), float(given[-1]))
            )
    return pulses
