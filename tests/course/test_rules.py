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
    "bleu": [
        ("ngrams", "tuple(", "list(", "should be a tuple"),
        ("closest_length", ", length))", ", -length))", WRONG),
        ("precision", "matches = total = 0", "matches = total = 0; hypotheses.reverse()", CHANGED),
    ],
    "classifier": [
        ("bag_of_words", ".split()", ".split(' ')", WRONG),
        ("log_prior", ", minlength=classes", "", WRONG),
        ("cross_entropy", "return", "return F.cross_entropy(logits, targets) + 0 *", "may not be used"),
        ("cross_entropy", ".mean()", ".mean().detach()", f"{CUT} logits"),
        ("gradients", ", logits.shape[1]", "", "Error"),
        ("gradient_step", "bias - learning_rate * at_bias", "bias.sub_(learning_rate * at_bias)", CHANGED),
    ],
    "tagger": [
        ("NaiveTagger.forward", "(word_ids)", "(word_ids).detach()", f"{CUT} embedding"),
        ("path_score", "start[path[0]] + ", "start[path[0]]; score += ", CHANGED),
        ("log_partition", "+ transitions,", "+ transitions.detach(),", f"{CUT} transitions"),
        ("log_partition", "torch.logsumexp(alpha + end, dim=0)", "(alpha + end).exp().sum().log()", WRONG),
        ("crf_loss", "(emissions, *chain) -", "(emissions, *chain).detach() -", CUT),
    ],
    "tokenizer": [
        ("best_segmentation", "best = [0.0]", "segmentations(word, vocabulary); best = [0.0]", "dynamic"),
        ("best_segmentation", "totals.index(best[end])", "end - 1 - totals[::-1].index(best[end])", None),
        ("log_marginal", "np.logaddexp.reduce(totals)", "math.log(sum(map(math.exp, totals)))", "Error"),
        ("tokenize", "text.split()", "text.lower().split()", WRONG),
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
    bug = Bug("bug", "metrics/naive.py:precision", "len(ngrams(hypothesis, n))", "", "")
    for wrong, has_note in {
        "len(ngrams(hypothesis, 1))": False,
        "len(ngrams(hypothesis, 9)) + 1": True,
    }.items():
        sources = planted(read_key(folder / ARCHIVE).solution, replace(bug, wrong=wrong))
        failure, _ = visible_failures(visible_recording(folder), sources)["precision"]
        assert ("finish it first" in failure.example) == has_note
