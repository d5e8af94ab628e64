"""From a submission to its points, with the reasons for those it lost."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from minnlp.course.checker.imports import Sources
from minnlp.course.checker.judge import judge
from minnlp.course.checker.recording import Exercise, Recording
from minnlp.course.limits import Limits, run_worker
from minnlp.course.starter import starters_of
from minnlp.course.submissions import Submission, read_submission
from minnlp.course.worker import Event, Job
from minnlp.errors import MinnlpError

FORMAT_VERSION = 2  # 1 had no weights, so all of its checks count equally
OTHER_STARTER = (
    "These files do not name this build's starter. Work on another one can fail though it is right"
)
READING = threading.Lock()  # some Pythons cannot parse code in two threads at once
Runner = Callable[[Job, Limits], tuple[list[Event], str]]


@dataclass(frozen=True)
class Key:
    """All that grading needs. It stays true to what was handed out, whatever becomes of the library."""

    solution: Sources
    recording: Recording  # of the held-back cases
    limits: Limits = field(default_factory=Limits)
    is_stored: bool = False  # read from a build, and not just made from the installed library

    def as_json(self) -> dict[str, Any]:
        parts = {name: part for name, part in asdict(self).items() if name != "is_stored"}
        return {"version": FORMAT_VERSION, **parts}

    @classmethod
    def from_json(cls, stored: dict[str, Any], place: Path) -> "Key":
        if stored.get("version") not in (1, FORMAT_VERSION):
            raise MinnlpError(f"{place}: was built by another version of minnlp; grade with that version")
        recording = Recording.from_json(stored["recording"])
        return cls(stored["solution"], recording, Limits(**stored["limits"]), is_stored=True)


@dataclass(frozen=True)
class Mark:
    name: str
    score: float
    max_score: float
    reasons: list[str]  # for the student
    examples: list[str]  # for the teacher: they show held-back cases


@dataclass(frozen=True)
class Grade:
    name: str
    score: float
    max_score: float
    exercises: list[Mark]


def grade(key: Key, path: Path, name: str) -> Grade:
    with READING:
        submission = read_submission(path, key.recording.exercises, key.solution)
    marks = mark_all(key, submission)
    is_work = submission.files or submission.has_package
    is_foreign = is_work and submission.starters != starters_of(key.solution.values())
    if is_foreign and any(mark.reasons for mark in marks):  # the fault may not be the student's
        if not key.is_stored:
            raise MinnlpError(
                f"{name}: not marked as made from this version's starter, so right answers could fail; run "
                "`minnlp course grade DIR ...`, where DIR is the folder that `course build` wrote for it"
            )
        marks = [with_note(mark, OTHER_STARTER) for mark in marks]
    score, most = sum(mark.score for mark in marks), sum(mark.max_score for mark in marks)
    return Grade(name, round(score, 4), round(most, 4), marks)


def mark_all(key: Key, submission: Submission, run: Runner = run_worker) -> list[Mark]:
    """One process serves a submission. If it has to be stopped, another takes up the exercises left."""
    recording, problems, notes = key.recording, submission.problems, submission.notes
    outcomes = {
        one.name: {"error": problems[one.path]} for one in recording.exercises if one.path in problems
    }
    while left := [exercise for exercise in recording.exercises if exercise.name not in outcomes]:
        job = job_for(key, submission, left)
        outcomes |= outcomes_of(job, *run(job, key.limits))
    return [
        with_note(mark(recording, one, outcomes[one.name]), notes.get(one.name) or notes.get(one.path))
        for one in recording.exercises
    ]


def with_note(marked: Mark, note: str | None) -> Mark:
    return replace(marked, reasons=[*marked.reasons, note]) if note and marked.reasons else marked


def job_for(key: Key, submission: Submission, exercises: list[Exercise]) -> Job:
    recording = key.recording
    checks = {one.name: [expected.check for expected in recording.checks_of(one)] for one in exercises}
    code = key.solution, submission.files, submission.modules
    return Job(*code, recording.exercises, checks, recording.seed, recording.forbidden)


def outcomes_of(job: Job, events: list[Event], reason: str) -> dict[str, Event]:
    """If the worker stopped early, that costs the exercise it was on, or the file it was importing."""
    outcomes = {event["exercise"]: event for event in events if "exercise" in event}
    if unfinished := [exercise for exercise in job.pending if exercise.name not in outcomes]:
        path = unfinished[0].path
        in_file = [exercise for exercise in unfinished if exercise.path == path]
        lost = in_file[:1] if {"imported": path} in events else in_file
        outcomes |= {exercise.name: {"error": reason} for exercise in lost}
    return outcomes


def mark(recording: Recording, exercise: Exercise, outcome: Event) -> Mark:
    """An exercise's checks share its points in proportion to their weights."""
    if "error" in outcome:
        return Mark(exercise.name, 0, exercise.points, [outcome["error"]], [])
    answers = [answer for answers in outcome["answers"].values() for answer in answers]
    if "error" in answers[0] and answers.count(answers[0]) == len(answers):  # one reason says it all
        return Mark(exercise.name, 0, exercise.points, [answers[0]["error"]], [])
    checks = recording.checks_of(exercise)
    verdicts = [(expected, judge(expected, outcome["answers"][expected.check])) for expected in checks]
    failures = [(expected, failure) for expected, failure in verdicts if failure]
    lost = sum(expected.weight for expected, _ in failures) / sum(expected.weight for expected in checks)
    score = round(exercise.points * (1 - lost), 4)
    reasons = [f"{failure.reason.rstrip('.')}. Expected: {one.about}" for one, failure in failures]
    return Mark(exercise.name, score, exercise.points, reasons, [failure.example for _, failure in failures])
