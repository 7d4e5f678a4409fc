import pytest

from adp_core.errors import AdpError
from adp_experiments.logs.corrections import apply_corrections, corrections_file, load_corrections
from adp_experiments.logs.pushes import FoundPush
from adp_experiments.logs.trial import LoggedTrial
from adp_recording.log import Log
from adp_recording.recorder import Recorder

TRIALS = [
    LoggedTrial(FoundPush(at, 0.2, 50, 0), "recovered", "", 1.0, 3, "a") for at in (5, 10, 15)
]


@pytest.fixture
def correct(tmp_path):
    Recorder(tmp_path / "day 1.mcap").close()

    def apply(text, name="day 1.corrections.yaml"):
        (tmp_path / name).write_text(text)
        log = Log(tmp_path / "day 1.mcap")
        return apply_corrections(TRIALS, load_corrections(log), corrections_file(log))

    return apply


def test_trials_are_relabelled_excluded_and_judged_with_their_reasons(correct):
    first, second, third = correct("""
        trials:
          - {at: 5.2, label: 7, reason: typo}
          - {at: 10, exclude: true, reason: the cable snagged}
          - {at: 15, outcome: assisted, reason: seen on video}
    """)
    assert (first.label, first.correction) == ("7", "relabelled from 'a': typo")
    assert (second.success, second.excluded) == (None, "the cable snagged")
    assert (third.success, third.recovery_time) == (False, None)
    assert third.correction == "marked assisted, estimated as recovered: seen on video"
    assert correct("trials:\n") == TRIALS


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{at: 7, exclude: true, reason: x}", "no push begins at 7 s. The nearest is at 5.00"),
        ("{at: 5, exclude: true}", "reason"),
        ("{at: 5, reason: x}", "needs a label, an outcome or exclude"),
        ("{at: 5, outcome: fine, reason: x}", "outcome"),
    ],
)
def test_a_correction_that_would_do_nothing_is_refused(correct, entry, words):
    with pytest.raises(AdpError, match=words):
        correct(f"trials: [{entry}]")


@pytest.mark.parametrize("name", ["day 1.corrections.yml", "day 1.mcap.corrections.yaml"])
def test_a_misnamed_file_is_not_passed_over(correct, name):
    with pytest.raises(AdpError, match=r"must be named day 1\.corrections\.yaml"):
        correct("trials: []", name)
