"""The reader, on whole, cut and damaged files, and on recordings that other libraries wrote."""

import contextlib
import dataclasses
import sqlite3

import mcap.writer
import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags import rosbag2

from adp_core.errors import AdpError
from adp_hardware import wire
from adp_recording import messages
from adp_recording.arrays import read_log, read_segments
from adp_recording.log import Log
from adp_recording.recorder import Recorder

START = 1_800_000_000 * 10**9
SCHEMA = messages.SCHEMAS[messages.STATE_TOPIC][1]


def numbers_in(recording):
    return (recording.states.joint_pos[:, 0] * 1024).tolist()


def write_log(path, packets):
    with Recorder(path, lossless=True) as recorder:
        for now, packet in packets:
            recorder.packet(packet, now)
    return path


def write_bag(path, packets, storage, topic="/lowstate"):
    with rosbag2.Writer(path, version=9, storage_plugin=storage) as writer:
        fast, slow = (
            writer.add_connection(
                name, messages.LOW_STATE, msgdef=SCHEMA, rihs01="RIHS01_" + "0" * 64
            )
            for name in (topic, "/lf/lowstate")
        )
        for number, (now, packet) in enumerate(packets):
            if number % 25 == 0:
                writer.write(slow, START + round(now * 1e9), packet)
            writer.write(fast, START + round(now * 1e9), packet)
    return path


@pytest.fixture(scope="module")
def packets(state_at):
    return [(number * 0.002, wire.encode_state(state_at(number))) for number in range(2500)]


@pytest.fixture
def small(tmp_path, packets):
    return write_log(tmp_path / "small.mcap", packets[:61])


def test_a_file_cut_anywhere_gives_its_whole_chunks_and_says_so(small, tmp_path):
    data, cut = small.read_bytes(), tmp_path / "cut.mcap"
    with small.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    whole = list(Log(small).messages())
    assert len(chunks) > 1 and len(whole) == 61
    edges = [0, len(data), *(c.chunk_start_offset for c in chunks)]
    edges += [c.chunk_start_offset + c.chunk_length for c in chunks]
    for length in range(1, len(data)):
        if length % 13 and min(abs(length - edge) for edge in edges) > 60:
            continue
        cut.write_bytes(data[:length])
        ends = [
            c.message_end_time for c in chunks if c.chunk_start_offset + c.chunk_length <= length
        ]
        log = Log(cut)
        assert list(log.messages()) == [m for m in whole if m[2] <= max(ends, default=0)]
        assert log.problems == ["cut.mcap is cut short: only what is whole was read"]


def test_a_cut_ahead_of_the_first_state_is_named_in_the_error(small):
    small.write_bytes(small.read_bytes()[:300])
    with pytest.raises(AdpError, match=r"has no .* is cut short"):
        read_log(small)


def test_a_power_cut_that_leaves_zeros_is_a_cut(small):
    with small.open("rb") as file:
        end = make_reader(file).get_summary().chunk_indexes[-1].chunk_start_offset
    small.write_bytes(small.read_bytes()[:end] + bytes(100_000))
    recording = read_log(small)
    assert 0 < recording.state_count < 61
    assert "cut short" in recording.problems[0]


def test_a_damaged_first_chunk_costs_only_itself(small):
    with small.open("rb") as file:
        first = make_reader(file).get_summary().chunk_indexes[0]
    data = bytearray(small.read_bytes())
    data[first.chunk_start_offset + first.chunk_length - 20] ^= 0xFF
    small.write_bytes(data)
    recording = read_log(small)
    assert 30 < recording.state_count < 61 and "damaged" in recording.problems[0]


@pytest.mark.parametrize("filler", [b"\0", b"\xff", None], ids=["zeros", "ones", "noise"])
def test_a_damaged_stretch_costs_only_the_chunks_that_it_touches(tmp_path, packets, filler):
    path, rng = write_log(tmp_path / "run.mcap", packets), np.random.default_rng(1)
    data, whole, size = path.read_bytes(), list(Log(path).messages()), 16 * 1024
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    for at in rng.integers(chunks[1].chunk_start_offset, chunks[-1].chunk_start_offset - size, 5):
        path.write_bytes(
            data[:at] + (filler * size if filler else rng.bytes(size)) + data[at + size :]
        )
        hit = [c for c in chunks if -c.chunk_length < c.chunk_start_offset - at < size]
        first, last = hit[0].message_start_time, hit[-1].message_end_time
        log = Log(path)
        assert list(log.messages()) == [m for m in whole if not first <= m[2] <= last]
        assert log.problems == ["run.mcap is damaged: only what is whole was read"]


@pytest.mark.parametrize("cut", [0, 500], ids=["whole", "killed"])
def test_logs_that_were_joined_are_told_apart(tmp_path, small, packets, cut):
    first, second = small.read_bytes(), write_log(tmp_path / "second.mcap", packets[100:130])
    (joined := tmp_path / "joined.mcap").write_bytes(
        first[: len(first) - cut] + second.read_bytes()
    )
    one, other = map(read_log, Log(joined).split())
    assert (numbers_in(one), numbers_in(other)) == (list(range(61)), list(range(100, 130)))
    assert (len(one.problems), other.problems) == (bool(cut), [])
    assert "2 logs joined, and only the first" in read_log(joined).problems[-1]


def test_segments_hold_the_whole_logs_rows_and_pass_over_a_gap(tmp_path, packets, state_at):
    late = [(n * 0.002, wire.encode_state(state_at(n))) for n in range(6000, 6500)]
    path = write_log(tmp_path / "run.mcap", packets + late)
    whole, segments = read_log(path, 0.01).states, list(read_segments(path, 0.01, 2, 0.5))
    assert [segment.span for segment in segments] == [(0, 2), (2, 4), (4, 6), (10, np.inf)]
    for segment in segments:
        rows = (whole.time >= segment.span[0] - 0.5) & (whole.time < segment.span[1] + 0.5)
        np.testing.assert_array_equal(segment.states.joint_pos, whole.joint_pos[rows])


def test_a_wrong_byte_anywhere_never_gives_wrong_numbers_or_a_traceback(small, tmp_path):
    data, rng, noticed = small.read_bytes(), np.random.default_rng(0), 0
    for at in rng.integers(len(data), size=300):
        damaged = bytearray(data)
        damaged[at] ^= rng.integers(1, 256)
        (tmp_path / "bad.mcap").write_bytes(damaged)
        with contextlib.suppress(AdpError):
            recording = read_log(tmp_path / "bad.mcap")
            assert set(numbers_in(recording)) <= set(range(61))
            assert recording.state_count == 61 or recording.problems
            noticed += bool(recording.problems)
    assert noticed


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"time,force\n0,1\n", "is no log"),
        (b"\x28\xb5\x2f\xfd" + bytes(20), "zstd -d"),
        (None, "no such file"),
    ],
)
def test_what_is_no_log_is_named(tmp_path, content, words):
    if content is not None:
        (tmp_path / "x.mcap").write_bytes(content)
    with pytest.raises(AdpError, match=words):
        read_log(tmp_path / "x.mcap")


def test_other_databases_folders_and_versions_are_refused(tmp_path, packets, monkeypatch):
    with pytest.raises(AdpError, match=r"holds no \.mcap"):
        Log(tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "x.db3")) as database:
        database.execute("CREATE TABLE notes (text)")
    with pytest.raises(AdpError, match="no rosbag2 recording"):
        read_log(tmp_path / "x.db3")
    with monkeypatch.context() as patch:
        patch.setattr(messages, "VERSION", 3)
        write_log(tmp_path / "new.mcap", packets[:3])
    with pytest.raises(AdpError, match="log format '3'"):
        Log(tmp_path / "new.mcap")
    with pytest.raises(AdpError, match="several runs"):
        Log(tmp_path)


def test_the_tick_orders_bursts_repeats_and_a_wrap(tmp_path, state_at):
    sent = [(n // 7 * 0.014, wire.encode_state(state_at(n, 2**32 - 3000))) for n in range(2500)]
    sent[100:100] = [sent[99]] * 3
    recording = read_log(write_log(tmp_path / "run.mcap", sent))
    assert numbers_in(recording) == list(range(2500))
    np.testing.assert_allclose(recording.states.time, np.arange(2500) * 0.002, atol=1e-9)


def test_corrupt_states_are_left_out_and_counted(tmp_path, packets, state_at):
    sent = packets[:10]
    sent[2] = 0.004, sent[2][1][:100] + b"\x7f" + sent[2][1][101:]
    sent[4] = 0.008, b"short"
    sent[6] = 0.012, wire.encode_state(dataclasses.replace(state_at(6), gyro=np.full(3, np.nan)))
    recording = read_log(write_log(tmp_path / "run.mcap", sent))
    assert numbers_in(recording) == [0, 1, 3, 5, 7, 8, 9]
    assert recording.problems == ["3 states are corrupt or not numbers, and left out"]


def test_a_period_gives_the_mean_of_its_states(tmp_path, packets):
    states = read_log(write_log(tmp_path / "run.mcap", packets), 0.014).states
    expected = [np.arange(2500)[first : first + 7].mean() for first in range(0, 2500, 7)]
    np.testing.assert_allclose(states.joint_pos[:, 0] * 1024, expected, rtol=1e-6)
    np.testing.assert_allclose(states.time, np.multiply(expected, 0.002))


def test_a_log_that_spans_too_long_is_refused(tmp_path, packets):
    with pytest.raises(AdpError, match="more than 4 hours"):
        read_log(write_log(tmp_path / "run.mcap", [packets[0], (1e6, packets[1][1])]))


@pytest.mark.parametrize("storage", rosbag2.StoragePlugin)
def test_a_rosbag2_recording_is_read_from_its_busiest_topic(tmp_path, packets, storage):
    bag = write_bag(tmp_path / "bag", packets[:500], storage).rename(tmp_path / "my bag #1?")
    before = sorted(bag.iterdir())
    recording = read_log(bag)
    assert numbers_in(recording) == list(range(500))
    assert recording.start == START / 1e9
    assert recording.problems == ["/lf/lowstate is left out: the states are those of /lowstate"]
    assert sorted(bag.iterdir()) == before


def test_a_cut_sqlite_recording_gives_what_is_whole(tmp_path, packets):
    (file,) = write_bag(tmp_path / "bag", packets[:500], rosbag2.StoragePlugin.SQLITE3).glob(
        "*.db3"
    )
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    recording = read_log(file)
    assert 150 < recording.state_count < 300
    assert "cut short" in recording.problems[0]


@pytest.mark.parametrize("compression", mcap.writer.CompressionType)
def test_a_split_recording_without_ticks_or_crcs_is_timed_by_arrival(
    tmp_path, state_at, compression
):
    for part in range(11):
        with (tmp_path / f"bag_{part}.mcap").open("wb") as file:
            writer = mcap.writer.Writer(file, compression=compression, use_chunking=part != 3)
            writer.start("ros2")
            schema = writer.register_schema(messages.LOW_STATE, "ros2msg", SCHEMA.encode())
            channel = writer.register_channel("/g1/lowstate", "cdr", schema)
            for number in range(10 * part, 10 * part + 10):
                packet = wire.encode_state(dataclasses.replace(state_at(number), tick=0))
                writer.add_message(channel, START + number * 10**6, packet[:-4] + bytes(4), 0)
            writer.finish()
    recording = read_log(tmp_path)
    assert numbers_in(recording) == list(range(110))
    assert recording.duration == pytest.approx(0.109, abs=1e-6)
