"""YAML files as people save and mistype them."""

import pytest

from adp_core.control_settings import load_control_settings
from adp_core.errors import AdpError
from adp_core.settings import CONFIG_DIR, MAX_FILE_BYTES, Settings, load_settings


class Step(Settings):
    time: float = 0.0


class Inner(Settings):
    rate: float = 1.0
    count: int = 1


class Outer(Settings):
    inner: Inner = Inner()
    steps: tuple[Step, ...] = ()


CLEAN = "inner:\n  rate: 0.001\n  count: 3000\n"


def load(tmp_path, content, *overrides):
    path = tmp_path / "my config.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(Outer, path, overrides)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("0.001", "1e-3").replace("3000", "3e3"),
        CLEAN.replace("3000", "3_000") + "\n\n# größer\n",
        CLEAN.replace("3000", "03000"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert load(tmp_path, content) == Outer(inner=Inner(rate=0.001, count=3000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "inner:\n  count: 1\n  rat: 2",
            r"config\.yaml:3: unknown key 'inner\.rat'\. Did you mean 'rate'",
        ),
        ("steps:\n- time: 1\n- tme: 2", r":3: unknown key 'steps\.1\.tme'\. Did you mean 'time'"),
        ("zzz: 1", "Valid keys: inner, steps"),
        ("inner:\n  rate: 1\n  rate: 2", ':3: found duplicate key "rate"'),
        ("inner: {rate: .inf}", "inner.rate: .*finite"),
        ("inner: {rate: nan}", "inner.rate: .*finite"),
        ("inner:\n  rate: 0,5", r":2: inner\.rate: .*number.*'0,5'"),
        ("inner:\n  rate: 1:30", r":2: inner\.rate: .*number"),
        ("inner: {rate: true}", "expected a number"),
        ("inner: {rate: yes}", "valid number.*'yes'"),
        ("inner:\n\trate: 1", ":2: .*not tabs"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("inner: !!python/object/apply:os.getcwd []", "constructor"),
        ("- 1", "key: value"),
        (b"# gr\xf6\xdfer", "UTF-8"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "larger than 256 KiB", id="large"),
        pytest.param("a: " + "[" * 900 + "]" * 900, "not readable", id="deep"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    with pytest.raises(AdpError, match=message):
        load(tmp_path, content)


def test_overrides_win_and_take_their_own_blame(tmp_path):
    assert load(tmp_path, CLEAN, "inner.rate=2e-2").inner == Inner(rate=0.02, count=3000)
    assert load(tmp_path, "") == Outer()
    with pytest.raises(AdpError, match=r"command line: inner\.count"):
        load(tmp_path, CLEAN, "inner.count=many")
    with pytest.raises(AdpError, match="key=value"):
        load(tmp_path, CLEAN, "inner.count")
    with pytest.raises(AdpError, match=r"cannot read .*absent"):
        load_settings(Outer, tmp_path / "absent")


def test_switches_may_be_spelt_as_in_yaml_1_1(tmp_path):
    (tmp_path / "c.yaml").write_text("hold_to_drive: no\nneed_remote: On")
    settings = load_control_settings(tmp_path / "c.yaml", real=True)
    assert (settings.hold_to_drive, settings.need_remote) == (False, True)


def test_a_section_that_is_commented_out_keeps_its_defaults(tmp_path):
    assert load(tmp_path, "inner:\n  # rate: 2\n") == Outer()
    assert load(tmp_path, "inner:\n", "inner.rate=2") == Outer(inner=Inner(rate=2))


def test_a_users_file_keeps_the_timid_defaults_that_it_does_not_name(tmp_path):
    settings = load_control_settings(CONFIG_DIR / "control.yaml", real=True)
    assert (settings.max_speed, settings.hold_to_drive, settings.need_remote) == (1.0, True, True)
    (tmp_path / "c.yaml").write_text("limits: {casing_hot: 70}")
    with pytest.raises(AdpError, match="casing_warm must be below casing_hot"):
        load_control_settings(tmp_path / "c.yaml", real=True)
