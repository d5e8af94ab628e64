"""Making the answer key: cut the solution from the library, run the checks on it, and record what it does."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from minnlp.course.assignment import Assignment
from minnlp.course.bugs import Bug
from minnlp.course.checker.imports import Sources, importing, refusing
from minnlp.course.checker.judge import CHECKS, answers_to, cases_of, describe, judge_alone, mismatch
from minnlp.course.checker.recording import Exercise, Expected, Recording
from minnlp.course.checker.stand_ins import Tape, standing_in
from minnlp.course.grading import Key
from minnlp.course.source import (
    blank,
    find_function,
    for_students,
    gather,
    imported_files,
    read_library,
    student_path,
)
from minnlp.course.starter import stamped
from minnlp.errors import MinnlpError

VISIBLE = "visible"  # the seed of the cases that students get


def solution_of(assignment: Assignment) -> Sources:
    """Every Python file of the solution's folder but its pytest file."""
    for exercise in assignment.exercises:
        find_function(read_library(exercise.file), exercise.name, exercise.file)
    own = {file: text for file in (f"{CHECKS}.py", "experiment.py") if (text := assignment.text(file))}
    wanted = ["course/checker/judge.py", "course/checker/imports.py"]
    wanted += [exercise.file for exercise in assignment.exercises]
    for file, text in own.items():
        try:
            wanted += imported_files(text)
        except SyntaxError as error:
            place = f"{assignment.folder / file}, line {error.lineno}"
            raise MinnlpError(f"{place}: {error.msg}; fix it") from error
    library = {student_path(file): text for file, text in gather(wanted, assignment.withheld).items()}
    del library[student_path("course/__init__.py")]  # the checker has moved out of that package
    solution = {path: for_students(text) for path, text in (library | own).items()}
    return stamped(solution, assignment.exercises)


def blanked(solution: Sources, exercises: list[Exercise]) -> Sources:
    sources = dict(solution)
    for exercise in exercises:
        sources[exercise.path] = blank(sources[exercise.path], exercise.name, exercise.file)
    return sources


def planted(solution: Sources, bug: Bug) -> Sources:
    path = student_path(bug.file)
    return solution | {path: bug.plant(solution[path])}


def make_key(assignment: Assignment, seed: str) -> Key:
    solution = solution_of(assignment)
    recording = record(assignment, solution, f"held back {seed}", with_tapes=False)
    return Key(solution, recording)


def record(assignment: Assignment, solution: Sources, seed: str, with_tapes: bool) -> Recording:
    recording = Recording(seed, assignment.forbidden, assignment.exercises, [])
    with running(assignment, solution):
        for exercise in assignment.exercises:
            others = recording.others(exercise.name) if with_tapes else []
            for check in checks_of(assignment, exercise):
                recording.checks.append(record_check(assignment, check, seed, others))
    for exercise in assignment.exercises:
        for bug in assignment.bugs_of(exercise):
            with running(assignment, planted(solution, bug)):
                for expected in recording.checks_of(exercise):
                    record_bug(bug, expected, seed)
    return recording


@contextmanager
def running(assignment: Assignment, sources: Sources) -> Iterator[None]:
    with refusing(assignment.forbidden), importing(sources):
        try:
            import_module(CHECKS)
        except Exception as error:
            raise MinnlpError(f"{assignment.folder / CHECKS}.py: {describe(error)}; fix it") from error
        yield


def checks_of(assignment: Assignment, exercise: Exercise) -> list[str]:
    defined = vars(import_module(CHECKS))
    marked = [
        name for name, value in defined.items() if inspect.isfunction(value) and "exercise" in vars(value)
    ]
    if names := [name for name in marked if defined[name].exercise == exercise.name]:
        return names
    raise MinnlpError(f'{assignment.folder / CHECKS}.py: add a function marked @check("{exercise.name}")')


def record_check(assignment: Assignment, check: str, seed: str, others: list[Exercise]) -> Expected:
    function, cases, tape = getattr(import_module(CHECKS), check), cases_of(check, seed), Tape()
    with standing_in(others, tape.record):
        answers = answers_to(check, cases, tape)
    if errors := [found["error"] for found in answers if "error" in found]:
        raise faulty(assignment, check, f"fails on the library itself with {errors[0]}; fix the check")
    if not any(mismatch(answers[0], found) for found in answers):
        raise faulty(assignment, check, "has the same result in every case; draw its input from the case")
    about = " ".join((function.__doc__ or check.replace("_", " ")).split())
    inputs = [case.inputs for case in cases]
    return Expected(function.exercise, check, about, inputs, answers, tape.calls, weight=function.weight)


def record_bug(bug: Bug, expected: Expected, seed: str) -> None:
    answers = answers_to(expected.check, cases_of(expected.check, seed))
    pairs = zip(expected.answers, answers, strict=True)
    if any("value" in found and mismatch(wanted, found) for wanted, found in pairs):  # any code may crash
        expected.bugs[f"{bug.name}: {bug.says}"] = answers


def verify(assignment: Assignment, solution: Sources, recording: Recording) -> None:
    """Each check must pass when only its own exercise is written, and fail when only that one is not."""
    for exercise in assignment.exercises:
        with running(assignment, blanked(solution, recording.others(exercise.name))):
            for expected in recording.checks_of(exercise):
                if failure := judge_alone(recording, expected):
                    fix = "draw all randomness from the case, and stub any exercise that has side effects"
                    raise faulty(assignment, expected.check, f"fails alone ({failure.reason}); {fix}")
        with running(assignment, blanked(solution, [exercise])):
            for expected in recording.checks_of(exercise):
                if not judge_alone(recording, expected):
                    raise faulty(assignment, expected.check, f"passes without {exercise.name}; call it")


def faulty(assignment: Assignment, check: str, fault: str) -> MinnlpError:
    return MinnlpError(f"{assignment.folder / CHECKS}.py, {check}: {fault}")
