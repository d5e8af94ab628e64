"""Grading a class of 30, with the times to build the assignment and to run pytest on its solution.

A class is made of the solution, the starter, one endless loop, and the catalogue's wrong answers in turn.
"""

import json
import shutil
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from harness import Bench, Turn
from measuring import Figures

from minnlp.course.assignment import BUILT_IN, load_assignment
from minnlp.course.build import write_files
from minnlp.course.gradescope import ARCHIVE, read_key
from minnlp.course.key import blanked, planted

STUDENTS = 30


def write_class(name: str, students: int) -> Figures:
    assignment, solution = load_assignment(name), read_key(Path("built", ARCHIVE)).solution
    exercises, first = assignment.exercises, assignment.exercises[0]
    looping = blanked(solution, [first])
    stub = f'raise NotImplementedError("{first.name} is not written yet")'
    looping[first.path] = looping[first.path].replace(stub, "while True: pass")
    wrong = [planted(solution, bug) for exercise in exercises for bug in assignment.bugs_of(exercise)]
    submissions = [solution, blanked(solution, exercises), looping, *islice(cycle(wrong), students - 3)]
    for number, sources in enumerate(submissions):
        write_files(Path("built", "class", f"{number:04}"), sources)
    return {}


def grade_class(turn: Turn, name: str, students: int) -> Figures:
    shutil.rmtree(turn.folder / "built", ignore_errors=True)
    building = turn.minnlp(f"course build {name} -o built --seed benchmark")
    checking = replace(turn, folder=turn.folder / "built/solution").python("-m", "pytest")
    turn.call(write_class, name, students)
    grading = turn.minnlp("course grade built --class built/class --json")
    solved, untouched, *flawed = (grade["score"] / grade["max_score"] for grade in json.loads(grading.output))
    if (solved, untouched) != (1, 0) or not all(0 < share < 1 for share in flawed):
        raise SystemExit(f"{name}: the grades are wrong: {[solved, untouched, *flawed]}")
    return grading.figures | {"build, s": building.seconds, "pytest, s": checking.seconds}


def time_assignment(bench: Bench, name: str) -> None:
    students = max(4, STUDENTS // bench.options.every)
    bench.compare(
        f"{name}, {students} submissions", {"minnlp": partial(grade_class, name=name, students=students)}
    )


ROWS = dict.fromkeys(BUILT_IN, time_assignment)
