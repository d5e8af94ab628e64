"""Each rule that a handout states is enforced, what it allows passes, and a failure is put plainly."""

from dataclasses import replace

import pytest

from minnlp.course.bugs import Bug
from minnlp.course.checker.judge import judge
from minnlp.course.checker.recording import Expected
from minnlp.course.checker.values import difference, encode
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.key import planted
from minnlp.metrics.spans import Span
from tests.course.in_process import visible_failures, visible_recording

WRONG, CUT, CHANGED = "wrong in", "no gradient reaches", "was changed"
# By assignment: the exercise, its right text, other text, and the reason to expect, or None if that passes.
EDITS = {
    "tagger": [
        ("reverse_words", "flatten()).view(x.shape)", "flatten()).view(x.shape) + x.mul_(0)", CHANGED),
        ("reverse_words", ".view(x.shape)", ".view(x.shape) * word_mask(lengths, length)[..., None]", None),
        ("BiLSTM.forward", "(from_right,", "(from_right.detach(),", f"{CUT} leftward"),
        ("path_score", "emitted.sum(1)", "torch.tensor(emitted.sum(1).tolist())", f"{CUT} emissions"),
        ("path_score", ".where(is_word[:, 1:], 0)", " * is_word[:, 1:]", WRONG),
        (
            "log_partition",
            "transitions.double()",
            "transitions.detach().double()",
            f"{CUT} chain.transitions",
        ),
        ("log_likelihood", "(emissions, lengths, chain)", "(emissions, lengths, chain).detach()", CUT),
    ],
    "classifier": [("Network.forward", "self.bias", "self.bias.data", f"{CUT} bias")],
    "bleu": [
        ("brevity_penalty", ">= reference_length", ">= reference_length > 0", WRONG),
        ("Bleu.result", "self.constant", "0.1", WRONG),
    ],
}


@pytest.mark.parametrize("name", EDITS)
def test_the_handouts_rules_hold_in_the_visible_and_in_the_held_back_cases(built, name):
    key, visible = read_key(built(name) / ARCHIVE), visible_recording(built(name))
    exercises = {exercise.name: exercise for exercise in visible.exercises}
    for function, right, other, reason in EDITS[name]:
        exercise = exercises[function]
        sources = planted(key.solution, Bug(function, f"{exercise.file}:{function}", right, other, ""))
        for recording in (visible, key.recording):
            failures = visible_failures(replace(recording, checks=recording.checks_of(exercise)), sources)
            reasons = " ".join(failure.reason for failure in failures.get(function, []))
            assert reason in reasons if reason else not reasons, (function, other, reasons)


@pytest.mark.parametrize(
    ("expected", "actual", "words"),
    [
        ([Span("NP", 0, 1)], [("NP", 0, 1)], "[0] should be Span(type, start, end), not a sequence"),
        ({0, 6, 7}, set(), " lacks 0, 6 and 7"),
        ({1, 2}, {2, 3}, " lacks 1, and should not hold 3"),
        ([1], (1, 2), " should have 1 item, not 2"),
        ({"returned": 1, "gradient": 1}, {"gradient": 2, "returned": 2}, "['returned'] should be 1, not 2"),
        ({"a": 1, "b": {2}}, {"b": {2}, "a": 1.0}, None),
    ],
)
def test_a_difference_in_words(expected, actual, words):
    assert difference(encode(expected), encode(actual)) == words


def test_several_known_bugs_make_one_sentence():
    wrong = [{"value": 2}]
    expected = Expected("f", "check", "", [{}], [{"value": 1}], [], {"a: one": wrong, "b: other": wrong})
    assert judge(expected, wrong).reason == "wrong in 1 of 1 cases. This looks like one of: a: one; b: other"


def test_a_known_bug_needs_no_note_about_other_exercises(built):
    folder = built("bleu")
    bug = Bug("bug", "metrics/bleu_score.py:Bleu.count", "lengths[0]", "lengths[1]", "")
    for wrong, has_note in {"lengths[1]": False, "lengths[0] + 1": True}.items():
        sources = planted(read_key(folder / ARCHIVE).solution, replace(bug, wrong=wrong))
        (failure,) = visible_failures(visible_recording(folder), sources)["Bleu.count"]
        assert ("finish it first" in failure.example) == has_note
