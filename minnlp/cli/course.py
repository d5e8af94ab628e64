"""Labs to lecture from, and assignments cut from minnlp's own source, with an autograder.

examples:
  minnlp course list
  minnlp course labs -o labs
  minnlp course build beam -o hw3
  minnlp course build beam -o hw3 --notebook
  minnlp course grade hw3 --class submissions --csv grades.csv
  minnlp course bug roster.txt -o hunt
"""

import argparse
import json
import os
import secrets
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from minnlp.cli.actions import action_parsers
from minnlp.course.assignment import BUILT_IN, DECLARATION, Assignment, load_assignment
from minnlp.course.build import build
from minnlp.course.classes import class_members
from minnlp.course.gradebook import write_gradebook
from minnlp.course.gradescope import ARCHIVE, read_key, results
from minnlp.course.grading import Grade, Key, grade
from minnlp.course.handed_in import AMBIGUOUS
from minnlp.course.key import make_key
from minnlp.course.limits import Limits
from minnlp.data.files import write_json
from minnlp.errors import MinnlpError, UsageError, require

ACTIONS = {
    "list": "show the assignments and their exercises",
    "labs": "write the labs, as Jupyter notebooks",
    "build": "write the student's folder, the solution and the autograder",
    "grade": "grade folders, zips or notebooks",
    "bug": "write each student a T5 with one bug to find",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = action_parsers(parser, ACTIONS)
    actions["list"].add_argument("--json", action="store_true", help="print JSON")
    actions["build"].add_argument("name", metavar="NAME", help="one from `list`, or the folder of your own")
    actions["build"].add_argument(
        "--notebook", action="store_true", help="make the assignment one notebook, for Colab or Jupyter"
    )
    actions["labs"].add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIR", help="no file in it is overwritten"
    )
    actions["bug"].add_argument(
        "roster", type=Path, metavar="ROSTER", help="a text file, a name on each line"
    )
    add_grading_arguments(actions["grade"])
    for name in ("build", "bug"):
        actions[name].add_argument(
            "-o", "--output", required=True, type=Path, metavar="DIR", help="a new folder"
        )
    for name in ("build", "grade"):
        add = actions[name].add_argument
        add("--exercise", action="append", metavar="NAME[=POINTS]", help="use only these; may be repeated")
        add("--seconds", type=float, help=f"processor time for an exercise (default: {Limits.seconds:g})")
        add("--megabytes", type=int, help=f"memory for a submission (default: {Limits.megabytes})")
    for name in ("build", "grade", "bug"):
        actions[name].add_argument("--seed", help="a word or number, kept from students (default: random)")


def add_grading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="an assignment, or the folder that `build` or `bug` wrote")
    # With nargs="*", no option could stand between the name and the submissions.
    add(
        "submissions",
        nargs="+",
        default=[],
        type=Path,
        metavar="SUBMISSION",
        help="a folder, zip or notebook",
    ).required = False
    add(
        "--class",
        dest="whole_class",
        type=Path,
        metavar="DIR",
        help="or a folder or zip of them, such as Canvas's",
    )
    add("--json", action="store_true", help="print JSON, with a failing example for each reason")
    add("--csv", type=Path, metavar="FILE", help="also write a row per student")
    add(
        "--results", type=Path, metavar="FILE", help="also write one submission's results.json for Gradescope"
    )
    add("--jobs", type=int, default=min(4, os.cpu_count() or 1), metavar="N", help="submissions run at once")


def run(args: argparse.Namespace) -> None:
    actions = {"list": run_list, "labs": run_labs, "build": run_build, "grade": run_grade, "bug": run_bug}
    actions[args.action](args)


def run_list(args: argparse.Namespace) -> None:
    assignments = {name: load_assignment(name) for name in BUILT_IN}
    if args.json:
        listed = [
            {
                "name": name,
                "title": one.title,
                "points": one.points,
                "exercises": list(map(asdict, one.exercises)),
            }
            for name, one in assignments.items()
        ]
        print(json.dumps(listed, indent=2))
        return
    for name, assignment in assignments.items():
        exercises = " ".join(f"{exercise.name}={exercise.points:g}" for exercise in assignment.exercises)
        print(f"{name:<12}{assignment.title} ({assignment.points:g} points)")
        print(textwrap.indent(textwrap.fill(exercises, 88), " " * 12))


def run_labs(args: argparse.Namespace) -> None:
    from minnlp.course.labs.writing import write_labs

    for path, is_current in write_labs(args.output).items():
        print(path if is_current else f"{path} was kept as it is; delete it if you want a fresh copy")


def run_build(args: argparse.Namespace) -> None:
    assignment, limits = chosen_assignment(args), chosen_limits(args, Limits())
    build(assignment, args.output, chosen_seed(args), limits, args.notebook)
    print(f"hand out only {args.output / 'student'}; upload {args.output / ARCHIVE} to Gradescope")


def run_bug(args: argparse.Namespace) -> None:
    from minnlp.course.hunt import ANSWERS, build_hunt, read_roster

    build_hunt(read_roster(args.roster), args.output, chosen_seed(args))
    print(
        f"hand out each folder in {args.output / 'students'}; the bugs are listed in {args.output / ANSWERS}"
    )


def run_grade(args: argparse.Namespace) -> None:
    with ExitStack() as scratch:
        members = scratch.enter_context(class_members(args.whole_class)) if args.whole_class else []
        grade_all(args.submissions + members, args)


def grade_all(paths: list[Path], args: argparse.Namespace) -> None:
    rules = {
        "there is nothing to grade; give submissions, or --class with a folder of them": bool(paths),
        "--results is for one submission; use --csv or --json for several": not args.results
        or len(paths) == 1,
        "--jobs must be 1 or more": args.jobs >= 1,
    }
    require(rules)
    for path in [*paths, *(output.parent for output in (args.csv, args.results) if output)]:
        if not path.exists():
            raise MinnlpError(f"{path}: there is no such folder or file; check the path")
    key, grades = chosen_key(args), []
    with ThreadPoolExecutor(args.jobs) as pool:
        for graded in pool.map(lambda path, name: grade(key, path, name), paths, names_of(paths)):
            grades.append(graded)
            if not args.json:
                print(summary(graded), flush=True)
    reasons = (reason for graded in grades for mark in graded.exercises for reason in mark.reasons)
    if not args.whole_class and any(reason.endswith(AMBIGUOUS) for reason in reasons):
        print("if a folder holds several students, give it with --class", file=sys.stderr)
    if args.json:
        print(json.dumps(list(map(asdict, grades)), indent=2))
    if args.csv:
        write_gradebook(args.csv, grades)
    if args.results:
        write_json(args.results, results(grades[0]))


def chosen_assignment(args: argparse.Namespace) -> Assignment:
    points = {}
    for choice in args.exercise or []:
        name, equals, value = choice.partition("=")
        try:
            points[name] = float(value) if equals else None
        except ValueError:
            raise UsageError(f"--exercise {choice}: the points should be a number, as in {name}=2") from None
    is_own = Path(args.name, DECLARATION).is_file()  # a teacher's copy comes before its built-in namesake
    assignment = load_assignment(Path(args.name) if is_own else args.name)
    return assignment.pick(points) if points else assignment


def chosen_seed(args: argparse.Namespace) -> str:
    """A fixed default would be known to every student."""
    if args.seed is None:
        args.seed = secrets.token_hex(6)
        print(f"to repeat this, add --seed {args.seed}", file=sys.stderr)
    return args.seed


def chosen_limits(args: argparse.Namespace, limits: Limits) -> Limits:
    given = {name: getattr(args, name) for name in asdict(limits) if getattr(args, name) is not None}
    return replace(limits, **given)


def chosen_key(args: argparse.Namespace) -> Key:
    archive = Path(args.name) if args.name.endswith(".zip") else Path(args.name, ARCHIVE)
    if not archive.is_file():
        key = make_key(chosen_assignment(args), chosen_seed(args))
    else:
        require(
            {f"{archive} fixes the seed and exercises; leave those out": not (args.seed or args.exercise)}
        )
        key = read_key(archive)
    return replace(key, limits=chosen_limits(args, key.limits))


def names_of(paths: list[Path]) -> list[str]:
    """Each submission's own name, or its whole path where that is needed to tell it apart."""
    names = [path.stem if path.is_file() else Path(os.path.abspath(path)).name for path in paths]  # noqa: PTH100
    return [name if names.count(name) == 1 else str(path) for name, path in zip(names, paths, strict=True)]


def summary(graded: Grade) -> str:
    lines = [f"{graded.name}: {graded.score:g} of {graded.max_score:g}"]
    for mark in graded.exercises:
        if mark.reasons:
            lines += [f"  {mark.name} {mark.score:g}/{mark.max_score:g}"]
            lines += [f"    {reason}" for reason in mark.reasons]
    # Names and error messages are the students', and must not reach the terminal as control codes.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)
