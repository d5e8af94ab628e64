"""What must hold for each built-in assignment."""

import ast
import doctest
import re
import shutil
from dataclasses import replace

import pytest

from minnlp.course import source
from minnlp.course.assignment import BUILT_IN, load_assignment
from minnlp.course.bugs import catalogue
from minnlp.course.build import build
from minnlp.course.checker.imports import importing, refusing
from minnlp.course.checker.judge import judge
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.key import planted
from minnlp.course.limits import Limits
from minnlp.errors import MinnlpError
from tests.course.in_process import losers, marks, sources_in, visible_failures, visible_recording

# The build warns if a line of a solution stands anywhere in the student's folder.
pytestmark = pytest.mark.filterwarnings("error::minnlp.errors.MinnlpWarning")
each_assignment = pytest.mark.parametrize("name", BUILT_IN)


@each_assignment
def test_the_solution_scores_all_and_the_starter_nothing(built, name):
    key = read_key(built(name) / ARCHIVE)
    solution, starter = (sources_in(built(name) / part) for part in ("solution", "student"))
    assert sum(mark.score for mark in marks(key, solution).values()) == load_assignment(name).points == 20
    for exercise, mark in marks(key, starter).items():
        assert mark.score == 0
        assert f"{exercise} is not written yet" in mark.reasons[0]


@each_assignment
def test_each_exercise_has_a_wrong_answer_that_costs_its_points_and_no_others(built, name):
    assignment, key, visible = (
        load_assignment(name),
        read_key(built(name) / ARCHIVE),
        visible_recording(built(name)),
    )
    for exercise in assignment.exercises:
        bugs = assignment.bugs_of(exercise)
        assert bugs, f"bugs.toml has no wrong answer for {exercise.name}"
        wrong = planted(key.solution, bugs[0])
        # The build has already run the other visible checks with this exercise blanked.
        own = replace(visible, checks=visible.checks_of(exercise))
        lost, failed = losers(key, wrong), visible_failures(own, wrong)
        assert list(lost) == list(failed) == [exercise.name], bugs[0].name
        assert bugs[0].says in " ".join(lost[exercise.name].reasons)
        assert any(bugs[0].says in failure.reason for failure in failed[exercise.name])


@each_assignment
def test_every_known_bug_shows_in_the_visible_and_in_the_held_back_cases(built, name):
    assignment = load_assignment(name)
    known = {bug.name for exercise in assignment.exercises for bug in assignment.bugs_of(exercise)}
    for recording in (visible_recording(built(name)), read_key(built(name) / ARCHIVE).recording):
        assert {bug.partition(":")[0] for check in recording.checks for bug in check.bugs} == known


@each_assignment
def test_the_visible_answers_earn_nothing(built, name):
    """Neither in their order, nor looked up by input with any one of them as the guess for other inputs."""
    held_back = read_key(built(name) / ARCHIVE).recording.checks
    for seen, unseen in zip(visible_recording(built(name)).checks, held_back, strict=True):
        assert judge(unseen, seen.answers), seen.check
        table = dict(zip(map(repr, seen.inputs), seen.answers, strict=True))
        for guess in seen.answers:
            assert judge(unseen, [table.get(repr(inputs), guess) for inputs in unseen.inputs]), seen.check


@each_assignment
def test_the_starter_keeps_signatures_and_docstrings_and_no_more(built, name):
    starter, solution = (sources_in(built(name) / part) for part in ("student", "solution"))
    for one in load_assignment(name).exercises:
        blank, whole = (
            source.find_function(files[one.path], one.name, one.file) for files in (starter, solution)
        )
        assert ast.dump(blank.args) == ast.dump(whole.args)
        assert ast.get_docstring(blank) == ast.get_docstring(whole)
        assert source.split_at_body(starter[one.path], one.name, one.file)[1].split("(")[0].split() == [
            "raise",
            "NotImplementedError",
        ]
    assert "minnlp" not in source.outside_packages(starter)
    assert {path.suffix for path in (built(name) / "student").rglob("*.*")} - {".svg"} == {
        ".py",
        ".md",
        ".txt",
        ".ini",
        ".json",
    }


@each_assignment
def test_the_handout_covers_each_exercise_and_its_examples_are_true(built, name):
    handout, assignment = (
        (built(name) / "student/README.md").read_text(encoding="utf-8"),
        load_assignment(name),
    )
    assert re.findall(r"^### `(\S+)` \(\d", handout, re.MULTILINE) == [
        one.name for one in assignment.exercises
    ]
    with refusing(assignment.forbidden), importing(sources_in(built(name) / "solution")):
        outcome = doctest.DocTestRunner(verbose=False).run(
            doctest.DocTestParser().get_doctest(handout, {}, name, None, 0)
        )
        __import__("experiment")  # so all that it names is there
    assert outcome.attempted > 3
    assert not outcome.failed


@each_assignment
def test_renaming_a_blanked_function_fails_the_build(name, tmp_path, monkeypatch):
    library = shutil.copytree(
        source.LIBRARY, tmp_path / "minnlp", ignore=shutil.ignore_patterns("__pycache__", "proof")
    )
    monkeypatch.setattr(source, "LIBRARY", library)
    assignment = load_assignment(name)
    for exercise in assignment.exercises:
        text = (library / exercise.file).read_text(encoding="utf-8")
        lines = text.split("\n")
        number = source.find_function(text, exercise.name, exercise.file).lineno - 1
        lines[number] = lines[number].replace("def ", "def renamed_")
        (library / exercise.file).write_text("\n".join(lines), encoding="utf-8")
        with pytest.raises(MinnlpError, match=f"has no function {exercise.name};"):
            build(assignment, tmp_path / "out", "seed", Limits())
        (library / exercise.file).write_text(text, encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["minnlp"]


def test_every_bug_of_the_catalogue_fits_the_source():
    for bug in catalogue():
        text = source.read_library(bug.file)
        assert ast.dump(ast.parse(bug.plant(text))) != ast.dump(source.parse(text)), bug.name
    with pytest.raises(MinnlpError, match="should stand once"):
        replace(bug, right="no such code").plant(text)


@pytest.mark.parametrize("place", ["decoding/bean.py", "t5/", "t5/batch.py:pad"])
def test_withholding_an_exercise_or_nothing_is_refused(place, tmp_path):
    declaration = f'withheld = ["{place}"]\n[exercises]\n"t5/batch.py:pad" = 2\n'
    (tmp_path / "assignment.toml").write_text(declaration, encoding="utf-8")
    with pytest.raises(MinnlpError, match=f"cannot withhold {place}"):
        load_assignment(tmp_path)
