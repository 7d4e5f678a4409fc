import numpy as np
import pytest

from adp_core.errors import AdpError
from adp_experiments.logs.gauge import Pulse, pair, read_gauge
from adp_experiments.logs.pushes import FoundPush

TIME = np.arange(600) / 100
FORCE = 1500 * np.sin(np.pi * np.clip((TIME - 1) / 0.2, 0, 1)) ** 2
FORCE += 200 * np.sin(np.pi * np.clip((TIME - 4) / 0.3, 0, 1)) ** 2


def sheet(heading, row, end="\n"):
    return end.join([*heading, *(row(t, f) for t, f in zip(TIME, FORCE, strict=True))]) + end


def german(text):
    return text.translate(str.maketrans(".,", ",."))


CLEAN = sheet(["time,force (N)"], lambda t, f: f"{t:.2f},{f:.2f}")
FILES = {
    "clean": CLEAN.encode(),
    "no heading": sheet([], lambda t, f: f"{t:.2f}, {f:.3E}").encode(),
    "Excel": (CLEAN + ",\n,\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "German Excel": sheet(
        ["sep=;", "Zeit [s];Stoßkraft [N]"], lambda t, f: german(f"{t:.2f};{f:,.2f}")
    ).encode("cp1252"),
    "quoted commas": sheet(
        ["t,F/N"], lambda t, f: f'"{german(f"{t:.2f}")}","{german(f"{f:.2f}")}"'
    ).encode(),
    "thousands": sheet(["t,F"], lambda t, f: f'{t:.2f},"{f:,.2f}"').encode(),
    "tabs and units": sheet(
        ["Load\tTime", "kgf\tms"], lambda t, f: f"{f / 9.80665:.3f}\t{t * 1e3:.0f}"
    ).encode(),
    "a gauge's own": sheet(
        ["Model M5-200", "", "Reading,Load,Unit,Time (s)"],
        lambda t, f: f"{t * 100:.0f},{-(f + 8) / 4.448222:.3f},lbF,{t:.2f}",
    ).encode(),
    "grams": sheet(["Time,Load g"], lambda t, f: f"{t:.2f},{f / 0.00980665:.0f}").encode(),
    "a unit that changes": sheet(
        ["Time,Load,Unit"],
        lambda t, f: f"{t:.2f},{f:.2f},N" if t < 3 else f"{t:.2f},{f / 0.2780139:.2f},oz",
    ).encode(),
    "clock": sheet(["Time,Force (kN)"], lambda t, f: f"00:00:{t:05.2f},{f / 1e3:.5f}").encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_it_is_saved_gives_the_same_pulses(tmp_path, name):
    (tmp_path / "gauge.csv").write_bytes(FILES[name])
    pulses = read_gauge(
        tmp_path / "gauge.csv", "N" if name in ("no heading", "thousands") else None
    )
    assert [pulse.impulse for pulse in pulses] == pytest.approx([150, 30], rel=0.01)
    assert [pulse.middle for pulse in pulses] == pytest.approx([1.1, 4.15], abs=0.011)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no rows"),
        (CLEAN.encode("utf-16"), "no UTF-8 text"),
        (CLEAN.replace("0.03,0.00", "0.03,#N/A").encode(), "line 5: '#N/A' is not a number"),
        (CLEAN.replace("0.03,0.00", "0.03,1e999").encode(), "line 5"),
        (CLEAN.replace("0.03,", "0.02,").encode(), "line 5: the time does not increase"),
        (CLEAN.replace("(N)", "(stone)").encode(), "unit of 'force"),
        (CLEAN.replace(" (N)", "").encode(), "no known unit"),
        (b"Units: lbf\n" + CLEAN.replace(" (N)", "").encode(), "--gauge-unit"),
        (
            sheet(["t,F,Unit"], lambda t, f: f"{t:.2f},{f:.2f},{'N' * int(t < 3)}").encode(),
            "no known",
        ),
        (sheet(["t,F (N),"], lambda t, f: f"{t:.2f},{f:.2f},lbf").encode(), "not just one"),
        (CLEAN.replace(".", ",").encode(), "columns"),
        (sheet(["time,force (N)"], lambda t, f: f"{t * 1e3:.0f},{f:.1f}").encode(), "10 s apart"),
        (sheet(["t,F"], lambda t, f: f'{t:.2f},"{f:,.0f}"').encode(), "a point and some a comma"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_file_is_refused(tmp_path, content, words):
    (tmp_path / "gauge.csv").write_bytes(content)
    with pytest.raises(AdpError, match=words):
        read_gauge(tmp_path / "gauge.csv")


def test_an_option_that_contradicts_the_heading_is_refused(tmp_path):
    (tmp_path / "gauge.csv").write_text(CLEAN)
    with pytest.raises(AdpError, match="not just one"):
        read_gauge(tmp_path / "gauge.csv", "lbf")


LONG = np.arange(3000) / 100
SHOVE = 150.0 * ((LONG > 16.995) & (LONG < 17.195))


@pytest.mark.parametrize(
    ("zero", "rows"),
    [
        (6.0 * (LONG > 17.195), LONG >= 0),
        (-40.0 * (LONG > 8), LONG >= 0),
        (2 * LONG, LONG >= 0),
        (3.0, (LONG > 16.995) & (LONG < 17.22)),
        (3.0, (LONG % 8.5 < 0.22) | (LONG % 8.5 > 8.47)),
    ],
    ids=["shifted by the push", "tared", "drifting", "only the push", "triggered"],
)
def test_the_zero_is_the_reading_around_the_push(tmp_path, zero, rows):
    table = np.column_stack([LONG, SHOVE + zero])[rows]
    np.savetxt(tmp_path / "gauge.csv", table, "%.2f", ",")
    pulses = read_gauge(tmp_path / "gauge.csv", "N")
    assert [pulse.impulse for pulse in pulses] == pytest.approx([30], rel=0.03)


def pushes_at(*times):
    return [FoundPush(time, 0.2, 50, 0) for time in times]


def test_the_gauges_clock_is_found_though_each_side_missed_a_push():
    pulses = [Pulse(100.1, 31), Pulse(107.12, 32), Pulse(112.0, 9), Pulse(120.08, 33)]
    measured, offset = pair(pulses, pushes_at(5, 10, 17, 30), 0, None)
    assert (measured, offset) == ([None, 31, 32, 33], pytest.approx(-90, abs=0.03))


def test_an_ambiguous_clock_is_asked_for_unless_it_is_the_logs():
    pushes = pushes_at(10, 20, 30)
    with pytest.raises(AdpError, match="--gauge-offset"):
        pair([Pulse(3.1, 40)], pushes, 1e9, None)
    assert pair([Pulse(3.1, 40)], pushes, 1e9, 27)[0] == [None, None, 40]
    assert pair([Pulse(20.1, 40)], pushes, 1e9, None)[0] == [None, 40, None]
    assert pair([Pulse(1e9 + 10.1, 40)], pushes, 1e9, None)[0] == [40, None, None]
