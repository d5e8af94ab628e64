"""The assignments on the trainer and on T5: what a wrong answer costs, and that a right one costs nothing."""

import textwrap
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from minnlp.course.assignment import BUILT_IN, FOLDER, load_assignment
from minnlp.course.bugs import Bug
from minnlp.course.checker.case import check
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.key import blanked, planted, solution_of
from minnlp.course.source import find_function, split_at_body
from tests.course.in_process import losers, visible_failures, visible_recording

OTHER_ANSWERS = tomllib.loads(Path(__file__).with_name("other_answers.toml").read_text(encoding="utf-8"))
WRONG, CUT, CHANGED = "wrong in", "no gradient reaches", "was changed"
# By assignment: the exercise, its right text, text that breaks a rule of the handout, and the reason given.
EDITS = {
    "training": [
        ("shuffled_batches", "np.random.default_rng(seed)", "(np.random.seed(seed) or np.random)", "global"),
        ("Updater.step", "peak_rate * rate", "self.peak_rates[0] * rate", WRONG),
        ("Checkpoints.save", " if value is not None", "", "Error"),
        ("Trainer.run", ".zero_grad()", "", WRONG),
    ],
    "attention": [
        ("RMSNorm.scale", "x.square()", "x.detach().square()", f"{CUT} x"),
        ("Attention.split_heads", "self.heads", "2", WRONG),
        ("EncoderLayer.forward", "self.feed_forward_norm(x))", "self.feed_forward_norm(x)).detach()", CUT),
        ("T5.encoder_states", "source_mask", "source_ids != PAD", WRONG),
        ("naive_greedy", "== end", "== 1", WRONG),
    ],
    "cache": [("PlainDecoder.admit", "return len(batch)", "waiting.popleft(); return len(batch)", CHANGED)],
    "beam": [
        ("constrain", "too_short, token]", "too_short, 1]", WRONG),
        ("constrain", "return scores", "return scores.clone()", "not a copy"),
        ("constrain", "if settings.min_new_tokens:", "elif settings.min_new_tokens:", WRONG),
        ("BeamSearch.should_stop", "< settings.beams", "< 2", WRONG),
    ],
    "internals": [
        (
            "read_stream",
            "stream * final_gain(model, stream)",
            "stream.mul_(final_gain(model, stream))",
            CHANGED,
        )
    ],
    "pretraining": [
        ("random_lengths", "random.sample", "Random().sample", "draw only from"),
        ("random_lengths", "parts - 1))", "min(parts, total - 1)))[: parts - 1]", WRONG),
        (
            "LowRank.forward",
            "F.linear(F.linear(x, self.a), self.b)",
            "F.linear(x, self.b @ self.a)",
            "BA was formed",
        ),
        ("LowRank.__init__", "frozen.detach()", "frozen.detach().clone()", "share the weight's memory"),
    ],
}


def edited(key, function, right, wrong):
    (exercise,) = (one for one in key.recording.exercises if one.name == function)
    return exercise, planted(key.solution, Bug(function, f"{exercise.file}:{function}", right, wrong, ""))


@pytest.mark.parametrize("name", EDITS)
def test_the_handouts_rules_hold_in_the_visible_and_in_the_held_back_cases(built, name):
    key, visible = read_key(built(name) / ARCHIVE), visible_recording(built(name))
    for function, right, wrong, reason in EDITS[name]:
        exercise, sources = edited(key, function, right, wrong)
        for recording in (visible, key.recording):
            failures = visible_failures(replace(recording, checks=recording.checks_of(exercise)), sources)
            assert reason in " ".join(failure.reason for failure in failures.get(function, [])), wrong


@pytest.mark.parametrize(
    ("function", "right", "wrong", "cost"),
    [
        ("BeamSearch.advance", "live and self.should_stop(best_live=live[0])", "False", 2.5),
        ("BeamSearch.advance", "best_live=live[0]", "best_live=live[-1]", 1.5),
        ("beam_search", "live[0][0]", "live[-1][0]", 1.5),
        ("BeamSearch.should_stop", "<= self.score", "< self.score", 0.25),
        ("beam_search", "<= finished", "< finished", 0.25),
    ],
)
def test_a_mistake_in_stopping_costs_as_much_as_it_matters(built, function, right, wrong, cost):
    key = read_key(built("beam") / ARCHIVE)
    exercise, sources = edited(key, function, right, wrong)
    lost = losers(replace(key, recording=replace(key.recording, exercises=[exercise])), sources)
    assert {name: mark.max_score - mark.score for name, mark in lost.items()} == {function: cost}


@pytest.mark.parametrize("name", OTHER_ANSWERS)
def test_right_answers_in_other_words_lose_nothing(built, name):
    key = read_key(built(name) / ARCHIVE)
    sources, exercises = dict(key.solution), {one.name: one for one in key.recording.exercises}
    for function, body in OTHER_ANSWERS[name].items():
        text, file = sources[exercises[function].path], exercises[function].file
        before, _, after = split_at_body(text, function, file)
        indent = " " * find_function(text, function, file).body[0].col_offset
        sources[exercises[function].path] = before + textwrap.indent(body, indent) + after
    assert not losers(key, sources)
    assert not visible_failures(visible_recording(built(name)), sources)


@pytest.mark.parametrize("name", [*BUILT_IN, "hunt"])
def test_no_starter_answers_a_later_assignment(name):
    assignment = load_assignment(FOLDER / name)
    starter = blanked(solution_of(assignment), assignment.exercises)
    place = BUILT_IN.index("attention" if name == "hunt" else name)  # the hunt hands out a whole T5
    for later in BUILT_IN[place + 1 :]:
        for one in load_assignment(later).exercises:
            if one.path in starter:
                body = split_at_body(starter[one.path], one.name, one.file)[1]
                assert body.strip().startswith("raise NotImplementedError"), f"{later}: {one.name}"


@pytest.mark.parametrize("weight", [0, -1, float("nan"), "2"])
def test_a_weight_is_a_number_above_0(weight):
    with pytest.raises(ValueError, match="not a number above 0"):
        check("exercise", weight)
