"""Lets contestants take turns, each turn in a new process, and prints the medians of the rounds."""

import argparse
import json
import os
import pickle
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from measuring import Caps, Figures, Usage, measure

CHECKOUT = Path(__file__).resolve().parents[2]
OUT = "out"  # where a turn may write; it is removed before each process


def corpus(name: str) -> Path:
    path = Path(os.environ.get("MINNLP_DATA", ""), name).resolve()
    if not path.exists():
        sys.exit(
            f"{name} is missing; set MINNLP_DATA to the folder of corpora that docs/results.md describes"
        )
    return path


@dataclass(frozen=True)
class Turn:
    """What a contestant starts its processes with."""

    checkout: Path  # whose minnlp they import
    folder: Path  # where they run
    number: int = 0  # the round, which serves as a seed
    environment: dict[str, str] = field(default_factory=dict)
    caps: Caps = field(default_factory=Caps)

    def attempt(self, *arguments: str | Path) -> Usage:
        """Run Python with these arguments, whatever comes of it."""
        out = self.folder / OUT
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        environment = os.environ | self.environment | {"PYTHONPATH": str(self.checkout)}
        return measure([sys.executable, *map(str, arguments)], self.folder, environment, self.caps)

    def python(self, *arguments: str | Path) -> Usage:
        usage = self.attempt(*arguments)
        if usage.status:
            sys.exit(f"{usage.errors}\n{arguments} ended with status {usage.status}")
        return usage

    def minnlp(self, line: str) -> Usage:
        return self.python("-m", "minnlp", *shlex.split(line))

    def provide(self, line: str) -> None:
        """Run a minnlp command whose last word names what it makes, unless that is there already."""
        if not (self.folder / line.split()[-1]).exists():
            self.minnlp(line)

    def call(self, function: Callable[..., Figures], *arguments: Any) -> Figures:
        """Call a function in a new process. The figures that it returns replace the whole process's."""
        job = self.folder / "job.pickle"
        job.write_bytes(pickle.dumps((function, arguments)))
        usage = self.python(__file__, job)
        return usage.figures | json.loads(usage.output.splitlines()[-1])


Contestant = Callable[[Turn], Figures]


def call(function: Callable[..., Figures], *arguments: Any) -> Contestant:
    return lambda turn: turn.call(function, *arguments)


def command(line: str) -> Contestant:
    return lambda turn: turn.minnlp(line).figures


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.columns = options, []
        self.turns = [Turn(CHECKOUT, folder.resolve())]
        if options.baseline:  # it has its own folder, as it may not read what a later version stores
            self.turns.append(Turn(options.baseline.resolve(), folder.resolve() / "baseline"))
        for turn in self.turns:
            if not (turn.checkout / "minnlp").is_dir():  # Python would import the installed one instead
                sys.exit(f"{turn.checkout} is not a checkout of minnlp")
            turn.folder.mkdir(parents=True, exist_ok=True)

    def sample(self, examples: Sequence) -> Sequence:
        return examples[:: self.options.every]

    def write(self, name: str, lines: Iterable[str]) -> str:
        """Put an input file where the contestants run, and return its name."""
        first, *others = (turn.folder / name for turn in self.turns)
        with first.open("w", encoding="utf-8", newline="") as file:
            file.writelines(f"{line}\n" for line in lines)
        for other in others:
            shutil.copyfile(first, other)
        return name

    def compare(
        self,
        work: str,
        contestants: dict[str, Contestant],
        judge: Callable[[Any], Figures] | None = None,
        **conditions: Any,
    ) -> list[Any]:
        """Print a line for each contestant, and return each one's outputs. Our names start with "minnlp".

        `judge` makes further figures of a turn's outputs, and `conditions` are fields of `Turn`.
        """
        current, *baseline = (replace(turn, **conditions) for turn in self.turns)
        if not baseline:
            return self.race(work, {name: (each, current) for name, each in contestants.items()}, judge)
        outputs = []
        for name, each in contestants.items():
            if name.startswith("minnlp"):
                outputs += self.race(work, {name: (each, current), "baseline": (each, *baseline)}, judge)
        return outputs

    def race(
        self, work: str, entries: dict[str, tuple[Contestant, Turn]], judge: Callable[[Any], Figures] | None
    ) -> list[Any]:
        rounds: dict[str, list[Figures]] = {name: [] for name in entries}
        for number in range(self.options.rounds):
            for name, (contestant, turn) in entries.items():
                figures = contestant(replace(turn, number=number))
                rounds[name].append(figures | (judge(figures["outputs"]) if judge else {}))
        self.print_medians(work, rounds)
        return [turns[0].get("outputs") for turns in rounds.values()]

    def print_medians(self, work: str, rounds: dict[str, list[Figures]]) -> None:
        columns = list(
            {column: None for turns in rounds.values() for column in turns[0] if column != "outputs"}
        )
        if columns != self.columns:
            self.columns = columns
            print()
            print_row(["work", "system", "time over the first's", *columns])
            print_row(["---"] * (3 + len(columns)))
        firsts = next(iter(rounds.values()))
        for name, turns in rounds.items():
            ratios = [turn["seconds"] / first["seconds"] for turn, first in zip(turns, firsts, strict=True)]
            ratio = (
                "" if turns is firsts else f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            )
            print_row([work, name, ratio, *(median_cell(turns, column) for column in columns)])


def median_cell(turns: list[Figures], column: str) -> str:
    if column not in turns[0]:
        return ""
    value = median(turn[column] for turn in turns)
    return f"{value:,.0f}" if value > 100 else f"{value:.2f}"


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":  # the other end of Turn.call
    function, arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    print("\n" + json.dumps(function(*arguments)))
