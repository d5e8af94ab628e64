"""Mutation testing of the grader: each small change to an exercise's solution must lose points.

A mutant that does just what the solution does is listed in equivalent_mutants/NAME.toml: under its exercise,
as "the reason" = [the lines that this script prints].
This needs mutmut, and a system that can fork.

python scripts/mutate_exercises.py [NAME ...] [--exercise NAME ...] [--seeds N]
"""

import argparse
import gc
import inspect
import os
import signal
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path
from types import CodeType

import libcst
import libcst.matchers
from mutmut.mutation.mutators import mutation_operators

from minnlp.course.assignment import BUILT_IN, load_assignment
from minnlp.course.checker.judge import answers_to, cases_of, mismatch
from minnlp.course.checker.stand_ins import definition, function_of
from minnlp.course.key import checks_of, running, solution_of
from minnlp.course.source import split_at_body

EQUIVALENT = Path(__file__).with_name("equivalent_mutants")
HEADER = "def body():\n"
PAIRS = [("min", "max"), ("argmin", "argmax"), ("amin", "amax"), ("any", "all"), ("sum", "mean")]
OPPOSITES = dict(PAIRS) | {second: first for first, second in PAIRS}


def opposite(name):
    return [name.with_changes(value=OPPOSITES[name.value])] if name.value in OPPOSITES else []


def one_less(number):
    return [libcst.parse_expression(str(number.evaluated_value - 1))]


def left_out(_statement):
    return [libcst.Pass()]


# mutmut's operators, and three slips that it does not make.
OPERATORS = [(kind, operator) for kind, *_, operator in mutation_operators]
OPERATORS += [(libcst.Name, opposite), (libcst.Integer, one_less), (libcst.Expr, left_out)]


def mutants_of(source, exercise):
    """Each mutant's changed line, and its compiled function."""
    before, body, after = split_at_body(source, exercise.name, exercise.file)
    tree, seen = libcst.parse_module(HEADER + body), {body}
    for node in libcst.matchers.findall(tree.body[0].body, libcst.matchers.MatchIfTrue(lambda _: True)):
        for new in (new for kind, operator in OPERATORS if isinstance(node, kind) for new in operator(node)):
            mutated = tree.deep_replace(node, new).code.removeprefix(HEADER)
            if mutated not in seen:
                seen.add(mutated)
                try:
                    module = compile(before + mutated + after, exercise.path, "exec")
                except SyntaxError:
                    continue
                yield changed_line(body, mutated), code_of(module, exercise.name)


def changed_line(body, mutated):
    """The line that was changed, as it is now, or as it was if it is gone."""
    pairs = zip([*body.split("\n"), ""], [*mutated.split("\n"), ""], strict=False)
    old, new = (line.split("  # ")[0].strip() for line in next(pair for pair in pairs if pair[0] != pair[1]))
    return f"without {old}" if new == "pass" or mutated.count("\n") < body.count("\n") else new


def code_of(code, name):
    for part in name.split("."):
        code = [one for one in code.co_consts if isinstance(one, CodeType) and one.co_name == part][-1]
    return code


def passes(answer_key, seed):
    """Stops at the first wrong case."""
    return not any(
        mismatch(expected, *answers_to(check, [case]))
        for check, answers in answer_key.items()
        for case, expected in zip(cases_of(check, seed), answers, strict=True)
    )


def survives(function, code, answer_keys, seconds):
    """Whether it earns full marks with any seed. It runs in a fork, which has torch imported already."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)  # ends an endless loop
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        function.__code__ = code
        os._exit(not any(passes(answer_key, seed) for seed, answer_key in answer_keys.items()))
    finally:
        os._exit(1)


def outcomes(assignment, solution, exercise, seeds):
    """Each mutant's changed line, and whether it survives."""
    checks, start = checks_of(assignment, exercise), time.process_time()
    keys = {seed: {check: answers_to(check, cases_of(check, seed)) for check in checks} for seed in seeds}
    seconds = 0.5 + 3 * (time.process_time() - start)
    function = inspect.unwrap(function_of(definition(exercise)[2]))
    gc.freeze()  # or each fork would copy the pages that the collector visits
    if not survives(function, function.__code__, keys, seconds):
        raise SystemExit(f"{exercise.name}: the solution itself fails its checks")
    for line, code in mutants_of(solution[exercise.path], exercise):
        yield line, survives(function, code, keys, seconds)


def mutate(name, wanted, seeds):
    """Print the assignment's counts, and return the number of faults."""
    assignment, counts = load_assignment(name), Counter()
    solution, listing = solution_of(assignment), EQUIVALENT / f"{assignment.folder.name}.toml"
    listed = tomllib.loads(listing.read_text(encoding="utf-8")) if listing.exists() else {}
    with running(assignment, solution):
        for exercise in (one for one in assignment.exercises if not wanted or one.name in wanted):
            equivalent = {line for lines in listed.get(exercise.name, {}).values() for line in lines}
            survivors = set()
            for line, survived in outcomes(assignment, solution, exercise, seeds):
                verdict = "killed" if not survived else "equivalent" if line in equivalent else "missed"
                counts[verdict] += 1
                survivors |= {line} if survived else set()
                if verdict == "missed":
                    print(f"  missed  {exercise.name}: {line}", flush=True)
            for line in equivalent - survivors:
                counts["stale"] += 1
                print(f"  listed as equivalent, but no survivor  {exercise.name}: {line}", flush=True)
    shown = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("killed", "equivalent", "missed"))
    print(f"{name}: {counts.total() - counts['stale']} mutants, {shown}", flush=True)
    return counts["missed"] + counts["stale"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("names", nargs="*", default=BUILT_IN, metavar="NAME", help="an assignment or folder")
    parser.add_argument("--exercise", nargs="+", default=[], metavar="NAME", help="only these exercises")
    parser.add_argument("--seeds", type=int, default=1, help="a mutant must lose points with each of them")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # a fork has none of its parent's threads
    with tempfile.TemporaryDirectory() as tempfile.tempdir:  # a mutant that is stopped cannot tidy up
        seeds = [f"mutation {number}" for number in range(options.seeds)]
        raise SystemExit(sum(mutate(name, options.exercise, seeds) for name in options.names) > 0)
