"""Find the bug: each student gets a T5 with one of the catalogue's bugs, and the trace of a sound one."""

import random
import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor

from minnlp.course.assignment import FOLDER, Assignment, load_assignment
from minnlp.course.bugs import Bug, catalogue
from minnlp.course.build import (
    FIGURE,
    MODEL_ANSWERS,
    checking_files,
    new_folder,
    own_files,
    write_autograder,
    write_files,
)
from minnlp.course.checker.imports import Sources
from minnlp.course.checker.judge import judge_alone
from minnlp.course.checker.recording import Recording
from minnlp.course.gradebook import write_csv
from minnlp.course.gradescope import ARCHIVE
from minnlp.course.key import VISIBLE, make_key, planted, record, running
from minnlp.data.tensors import save_tensors
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError

ANSWERS, REFERENCE = "answers.csv", "reference.safetensors"
COLUMNS = ["name", "folder", "bug", "where", "first value that differs", "what is wrong", "right", "planted"]
MAX_STUDENTS, MAX_FOLDER_NAME = 5_000, 60
PLAIN_DIFFERENCE = 1e-2  # a bug that moves no value by this much is too faint to ask for


def read_roster(path: Path) -> dict[str, str]:
    """Each student's name, by the name of their folder."""
    roster: dict[str, str] = {}
    for number, line in enumerate(read_lines(path), start=1):
        if name := line.strip():
            folder = re.sub(r"\W+", "-", name).strip("-").lower()[:MAX_FOLDER_NAME]
            if not folder or folder in roster:
                raise MinnlpError(
                    f"{path}, line {number}: {name} makes no folder name of its own; add an id to it"
                )
            roster[folder] = name
    if not 1 <= len(roster) <= MAX_STUDENTS:
        raise MinnlpError(
            f"{path}: has {len(roster):,} names; give from 1 to {MAX_STUDENTS:,}, one on each line"
        )
    return roster


def build_hunt(roster: dict[str, str], output: Path, seed: str) -> None:
    assignment = replace(load_assignment(FOLDER / "hunt"), bugs=[])  # or the check would name the bug
    with new_folder(output) as folder:
        key = make_key(assignment, seed)
        visible = record(assignment, key.solution, VISIBLE, with_tapes=False)
        shared = checking_files(key.solution, visible) | own_files(assignment, FIGURE)
        text = assignment.text("handout.md").replace("{points}", f"{assignment.points:g}")
        shared["README.md"] = f"# {assignment.title}\n\n{text}"
        bugs = findable_bugs(assignment, key.solution, [visible, key.recording])
        rows = [COLUMNS]
        for own_folder, name in roster.items():
            bug, sound, own_seed, first = draw_puzzle(assignment, key.solution, bugs, f"{seed} {own_folder}")
            write_files(folder / "students" / own_folder, planted(key.solution, bug) | shared)
            save_tensors(sound, folder / "students" / own_folder / REFERENCE, {"seed": own_seed})
            rows.append([name, own_folder, bug.name, bug.at, first, bug.says, bug.right, bug.wrong])
        write_csv(folder / ANSWERS, rows)
        write_files(folder, own_files(assignment, MODEL_ANSWERS))
        write_autograder(folder / ARCHIVE, key)


def findable_bugs(assignment: Assignment, solution: Sources, recordings: list[Recording]) -> list[Bug]:
    """Those that make the model wrong, without a crash, in both the visible and the held-back cases."""

    def is_findable(bug: Bug) -> bool:
        with running(assignment, planted(solution, bug)):
            failures = (judge_alone(recording, recording.checks[0]) for recording in recordings)
            return all(failure and failure.reason.startswith("wrong") for failure in failures)

    return [bug for bug in catalogue() if bug.file == assignment.exercises[0].file and is_findable(bug)]


def draw_puzzle(
    assignment: Assignment, solution: Sources, bugs: list[Bug], seed: str
) -> tuple[Bug, dict[str, Tensor], str, str]:
    """A bug, the sound trace, the seed of its weights, and the first value that the bug changes."""
    generator = random.Random(seed)
    own_seed = generator.randbytes(8).hex()  # the student sees this one, so it must not show the teacher's
    sound = trace_of(assignment, solution, own_seed)
    for bug in generator.sample(bugs, len(bugs)):
        broken = trace_of(assignment, planted(solution, bug), own_seed)
        if broken.keys() != sound.keys():  # its trace would point to the wrong place
            continue
        differing = (name for name in sound if not torch.allclose(sound[name], broken[name], atol=1e-4))
        first = next(differing, None)
        if first and not torch.allclose(sound[first], broken[first], atol=PLAIN_DIFFERENCE):
            return bug, sound, own_seed, first
    raise MinnlpError("no bug of the catalogue shows in a trace; bring the catalogue up to date")


def trace_of(assignment: Assignment, sources: Sources, seed: str) -> dict[str, Tensor]:
    with running(assignment, sources):
        return import_module("experiment").traced(seed)[1]
