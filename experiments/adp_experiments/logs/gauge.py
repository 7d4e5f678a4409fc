"""Reads a force gauge's CSV, as a spreadsheet saves it, and pairs its pulses with the pushes."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
from scipy.constants import kgf, lbf
from scipy.ndimage import median_filter

from adp_core.constants import Array
from adp_core.errors import AdpError
from adp_experiments.logs.pushes import FoundPush
from adp_experiments.measures import runs

MAX_BYTES = 32 * 1024 * 1024
MATCH = 0.25
"""Seconds within which the middles of a pulse and of a push must meet."""
AGREEMENT = 0.25
"""The share of the larger one by which a gauge's impulse and the estimate may differ."""

_SECONDS = dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0) | {"min": 60.0, "ns": 1e-9}
_SECONDS |= dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3) | {"us": 1e-6, "μs": 1e-6}
_NEWTONS = {"n": 1.0, "newton": 1.0, "newtons": 1.0, "dan": 10.0, "kn": 1e3}
_NEWTONS |= {"kgf": kgf, "kg": kgf, "gf": kgf / 1e3, "g": kgf / 1e3}
_NEWTONS |= {"lbf": lbf, "lb": lbf, "lbs": lbf, "ozf": lbf / 16, "oz": lbf / 16}
_TIME_WORDS = {"time", "t", "timestamp", "elapsed", *_SECONDS}
_FORCE_WORDS = {"force", "f", "load", *_NEWTONS}
_UNIT_WORDS = {"unit", "units", *_NEWTONS}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:[\d./-]+[ T])?(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)")
_NOISE, _LEAST_PEAK = 4.0, 25.0
"""N from the zero: a pulse lasts while it is over the first, and must reach the second."""
_LEAST_IMPULSE, _LONGEST = 7.5, 2.0
"""N s and seconds, of a pulse."""
_SLOWEST = 0.11
"""Seconds between two readings."""


@dataclass(frozen=True)
class Pulse:
    middle: float
    """Seconds on the gauge's clock, at which half the impulse has been given."""
    impulse: float
    """N s."""


def read_gauge(path: Path, unit: str | None = None) -> list[Pulse]:
    """`unit` is that of the forces, for a file that does not name it."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise AdpError(f"the gauge file {path} is not a file of at most {MAX_BYTES >> 20} MiB")
    try:
        return _pulses(*_parse(path.read_text("utf-8-sig", errors="replace"), unit))
    except (ValueError, csv.Error) as error:
        raise AdpError(f"cannot read the gauge file {path}: {error}") from None


def pair(
    pulses: Sequence[Pulse], pushes: Sequence[FoundPush], start: float, offset: float | None
) -> tuple[list[float | None], float | None]:
    """The measured impulse of each push, and the seconds that were added to the gauge's clock.

    Without an `offset`, the one that pairs the most pulses is used. If several pair equally many,
    the gauge must be on the log's own clock, counted from 0 or from its Unix time `start`.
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


def agree(measured: float, estimated: float) -> bool:
    return math.isclose(measured, estimated, rel_tol=AGREEMENT)


def _parse(text: str, unit: str | None) -> tuple[Array, Array]:
    """Seconds and newtons."""
    if "\0" in text:
        raise ValueError("it is no UTF-8 text. Save it from the spreadsheet as CSV")
    last = next((line for line in reversed(text.splitlines()) if re.search(r"\d", line)), "")
    delimiter = next((mark for mark in ";\t" if mark in last), ",")
    table = enumerate(csv.reader(io.StringIO(text), delimiter=delimiter), 1)
    rows = {line: [cell.strip() for cell in row] for line, row in table if "".join(row).strip()}
    begins = next((line for line, row in rows.items() if len(_numeric(row)) >= 2), math.inf)
    lines = [line for line in rows if line >= begins]
    if len(lines) < 3:
        raise ValueError("it has no rows, or under three, with a time and a force as plain numbers")
    first = rows[lines[0]]
    filled = _numeric(first)
    # A heading may take two rows, the second with the units.
    above = [row for line, row in rows.items() if line < begins][-2:]
    headings = [row for row in above if len(row) > filled[-1] and not _numeric(row)]
    columns = zip_longest(*headings, [""] * len(first), fillvalue="")
    names = [" ".join(cells).strip() for cells in columns]

    def column(at: int) -> dict[int, str]:
        return {line: "".join(rows[line][at : at + 1]) for line in lines}

    time_at, force_at = _columns(names, filled)
    time, force = _numbers(column(time_at), column(force_at))
    time *= _factor(names[time_at], _SECONDS) or 1.0
    if (back := np.flatnonzero(np.diff(time) <= 0)).size:
        raise ValueError(f"line {lines[back[0] + 1]}: the time does not increase")
    if (spacing := np.median(np.diff(time))) > _SLOWEST:
        raise ValueError(f"readings are {spacing:g} s apart. If not, head them like 'time (ms)'")
    # The unit may be in the heading, in a column beside each reading, or given. All must agree.
    labels = [_words(f"{name} {cell}") for name, cell in zip(names, first, strict=False)]
    beside = [at for at, words in enumerate(labels) if at not in filled and words & _UNIT_WORDS]
    cells = column(beside[0]).values() if beside else [""]
    factors = {c: _factor(f"{names[force_at]} [{c}] [{unit or ''}]", _NEWTONS) for c in {*cells}}
    if None in factors.values():
        raise ValueError("the force has no known unit. Head it 'force (N)', or give --gauge-unit")
    return time, force * np.array([factors[cell] for cell in cells])


def _numeric(row: list[str]) -> list[int]:
    return [at for at, cell in enumerate(row) if _NUMBER.fullmatch(cell) or _CLOCK.fullmatch(cell)]


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", heading.casefold()))


def _columns(names: list[str], filled: list[int]) -> tuple[int, int]:
    """Those of time and force, among the columns that are `filled` with numbers."""
    times = [at for at in filled if _words(names[at]) & _TIME_WORDS]
    forces = [at for at in filled if _words(names[at]) & _FORCE_WORDS]
    if len(times) == len(forces) == 1 and times != forces:
        return times[0], forces[0]
    if len(filled) != 2:
        raise ValueError(f"of its {len(filled)} columns, head one 'time' and one 'force'")
    swapped = times == filled[1:] or forces == filled[:1]
    return filled[swapped], filled[not swapped]


def _factor(heading: str, units: dict[str, float]) -> float | None:
    """That of the unit in `heading`, if it has one. Whatever is in brackets must be a unit."""
    heading = heading.replace(" []", "")
    factors = {units[word] for word in _words(heading) & units.keys()}
    bracketed = re.findall(r"[(\[]([^:()[\]]+)[)\]]", heading)
    if len(factors) > 1 or not all(_words(part) & units.keys() for part in bracketed):
        raise ValueError(f"the unit of '{heading:.40}' is not just one of {', '.join(units)}")
    return factors.pop() if factors else None


def _numbers(*columns: dict[int, str]) -> Array:
    """The values of cells by line, with the one decimal mark that they all must share."""
    plain = (cell for column in columns for cell in column.values() if _NUMBER.fullmatch(cell))
    marks = {re.sub(r"[^.,]", "", cell)[-1:] for cell in plain} - {""}
    if len(marks) > 1:
        raise ValueError("some numbers have a point and some a comma. Save them all with one")
    thousands = "." if marks == {","} else ","

    def value(line: int, cell: str) -> float:
        if clock := _CLOCK.fullmatch(cell):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return 3600 * hours + 60 * minutes + seconds
        text = cell.replace(thousands, "").replace(",", ".")
        if not _NUMBER.fullmatch(cell) or text.count(".") > 1 or not math.isfinite(float(text)):
            raise ValueError(f"line {line}: {cell!r:.40} is not a number")
        return float(text)

    return np.array([[value(*item) for item in column.items()] for column in columns])


def _pulses(time: Array, force: Array) -> list[Pulse]:
    """A gauge reads a push as either sign. Its zero drifts, and is taken as a running median."""
    # A gauge that records only during a push leaves long gaps between them.
    span = np.minimum(np.gradient(time), 3 * np.median(np.diff(time)))
    clock = np.cumsum(np.minimum(np.gradient(time), 2 * _LONGEST))
    grid, at_rest = (
        np.arange(clock[0], clock[-1] + 2 * _LONGEST, _SLOWEST),
        np.ones(len(time), bool),
    )
    for _ in range(2):  # The second pass leaves out the pulses that the first has found.
        held = force[at_rest][np.searchsorted(clock[at_rest][1:], grid, "right")]
        zero = median_filter(held, round(5 * _LONGEST / _SLOWEST))
        size = np.abs(force - np.interp(clock, grid, zero))
        at_rest = size <= max(_LEAST_PEAK, size.min())
    pulses = []
    for first, last in runs(size > _NOISE):
        given = np.cumsum(size[first:last] * span[first:last])
        if given[-1] >= _LEAST_IMPULSE and not at_rest[first:last].all():
            middle = time[first + np.searchsorted(given, given[-1] / 2)]
            pulses.append(Pulse(float(middle), float(given[-1])))
    return pulses
