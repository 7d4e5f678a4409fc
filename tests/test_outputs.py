"""Commands replace only their own earlier outputs, and write each file whole or not at all."""

import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from adp_cli.main import main
from adp_core.errors import AdpError
from adp_core.files import FileKind, write_files
from adp_core.policy import Policy
from adp_export.writer import TRAINED_POLICY

STUDY = Path(__file__).parents[1] / "results/study.json"
BENCH = "bench --sizes 15 --trials 1 --directions left --workers 1"
FILM = "sim2sim --scenario brief.yaml --video"
COMMANDS = {
    "out.json": f"{BENCH} --output out.json",
    "limit.png": f"{BENCH} --plots .",
    "out.gif": f"{FILM} out.gif",
    "out.mp4": "replay run.mcap --end 0.1 --video out.mp4",
    "out.csv": "replay run.mcap --policy policy.onnx --targets out.csv",
    "run.report.html": "report run.mcap",
    "page-learning.png": "tables study.json --page page.md",
}
FURTHER = [
    ("out.json", "qualify --output out.json"),
    ("out.json", "accuracy --output out.json"),
    ("run.pushes.csv", "report run.mcap"),
    ("run.pushes.json", "report run.mcap"),
    ("run.conditions.yaml", "report run.mcap"),
]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "brief.yaml").write_text("{duration: 0.2, events: [{at: 0, request: stand}]}")
    (folder / "policy.onnx").write_bytes(Policy.load().data)
    shutil.copy(STUDY, folder)
    main(["sim2sim", "--scenario", str(folder / "brief.yaml"), "--log", str(folder / "run.mcap")])
    return folder


@pytest.fixture(autouse=True)
def workplace(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(("name", "command"), [*COMMANDS.items(), *FURTHER])
def test_a_users_file_is_not_replaced(name, command, capsys):
    Path(name).write_text("mine")
    before = contents()
    assert main(command.split()) == 2
    assert f"{name} exists, and is not" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(("name", "command"), COMMANDS.items())
def test_force_replaces_it_and_an_earlier_output_needs_no_force(name, command):
    Path(name).write_text("mine")
    assert main([*command.split(), "--force"]) == 0
    first = Path(name).stat()
    assert main(command.split()) == 0
    assert first.st_size > 100 and Path(name).stat().st_ino != first.st_ino


def test_another_commands_output_is_not_replaced(capsys):
    assert main(COMMANDS["out.json"].split()) == 0
    assert main(["qualify", "--output", "out.json"]) == 2
    assert "not a result of adp qualify" in capsys.readouterr().err
    shutil.copy(STUDY.with_name("qualify.json"), "out.json")
    assert main(COMMANDS["out.json"].split()) == 2
    assert "not a result of adp bench" in capsys.readouterr().err
    policy, log = Path("policy.onnx"), Path("run.mcap")
    assert TRAINED_POLICY.matches(policy)
    assert not TRAINED_POLICY.matches(log)


def test_export_leaves_the_run_and_other_files_alone(monkeypatch, capsys):
    monkeypatch.setattr("adp_training.checkpoint.Checkpoint.load", Path)
    Path("checkpoint.pt").write_text("a week of training")
    before = contents()
    for options in ("-o checkpoint.pt", "-o checkpoint.pt --force", "-o run.mcap"):
        assert main(["export", ".", *options.split()]) == 2
    errors = capsys.readouterr().err
    assert (errors.count("overwrite the input"), errors.count("is not a policy")) == (2, 1)
    assert contents() == before


def test_not_even_force_replaces_an_input(capsys):
    Path("c.json").write_text('{"delay": 0.01}')
    Path("link.json").symlink_to("c.json")
    assert main(f"{BENCH} --conditions c.json --output link.json --force".split()) == 2
    assert "overwrite the input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "kept", "room"),
    [
        (f"{FILM} out.mp4", "out.mp4", 2000),
        (f"{FILM} out.gif", "out.gif", 2000),
        ("report run.mcap", "run.report.html", 100_000),
        (COMMANDS["out.csv"], "out.csv", 500),
        (COMMANDS["out.json"], "out.json", 500),
        ("sim2sim --scenario brief.yaml --log new.mcap", "other", 500),
        ("sim2sim --log new.mcap", "other", len(Policy.load().data) + 50_000),
    ],
)
def test_a_full_disk_is_named_and_changes_no_file(command, kept, room):
    Path(kept).write_text("yesterday's")
    before = contents()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "adp_cli", *command.split(), "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "File too large" in done.stderr) == (2, True), done.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("report run.mcap -o .", "it is a folder"),
        ("report run.mcap -o run.mcap/r.html", "Not a directory"),
        ("tables study.json --page latin.md", "not UTF-8"),
    ],
)
def test_an_output_that_cannot_be_written_is_explained(command, words, capsys):
    Path("latin.md").write_bytes("Stöße".encode("latin-1"))
    before = contents()
    assert main(command.split()) == 2
    assert words in capsys.readouterr().err
    assert contents() == before


def test_a_report_without_conditions_removes_those_of_the_report_before_it():
    stale = Path("run.conditions.yaml")
    stale.write_text("# Estimated from run.mcap\n# The next report of this name replaces this file")
    assert main(["report", "run.mcap"]) == 0
    assert not stale.exists()


def test_files_that_belong_together_are_replaced_together_and_through_links():
    first, link = Path("first"), Path("link")
    first.write_text("old")
    first.chmod(0o600)
    link.symlink_to(first)
    with pytest.raises(AdpError, match="cannot write"):
        write_files({link: "new", Path("run.mcap/second"): "new"})
    assert first.read_text() == "old"
    write_files({link: "new"})
    assert (first.read_text(), first.stat().st_mode & 0o777) == ("new", 0o600)


def test_checking_an_output_creates_nothing():
    FileKind("a note", b"note").check_output(Path("new/note"))
    assert not Path("new").exists()
