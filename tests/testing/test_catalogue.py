"""The cheap part of scripts/challenge_kit.py."""

import pytest

from minnlp.course.bugs import catalogue
from minnlp.testing import shrinking
from scripts.challenge_kit import BUGS, HARMLESS, catch, passes_when_sound

# One for each part of the decoder, and the bugs that need a check of their own but few cases.
QUICK = [
    "start-token-kept",
    "log-probability-not-summed",
    "room-for-the-first",
    "rows-sorted",
    "end-is-always-1",
    "pool-by-log-probability",
    "tail-of-zero-tokens",
    "beams-write-on-one-page",
    "no-causal-mask",
]


def test_the_script_leaves_out_no_bug_in_decoding():
    places = ("decoding/", "fast/", "t5/cache", "t5/model.py")
    assert {bug.name for bug in catalogue() if bug.file.startswith(places)} == BUGS.keys() | HARMLESS


@pytest.mark.parametrize("name", QUICK)
def test_a_planted_bug_is_caught_on_a_case_that_sound_code_passes(name, monkeypatch):
    monkeypatch.setattr(shrinking, "MOST_SHRINKS", 0)
    mismatch = catch(name)
    assert mismatch
    assert passes_when_sound(name, mismatch.case)
