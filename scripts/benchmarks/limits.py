"""Try each limit of docs/limits.md, at it and past it, under a cap on memory and time.

The inputs are made up, and the largest takes 3 GB of disk.
"""

import argparse
import json
import random
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from string import ascii_lowercase

from harness import Bench, Turn
from measuring import Caps, Figures

from minnlp.t5.config_file import NUMBERS
from minnlp.t5.hub import find_model

LONGEST_LINE = 1_000_000
WORDS = ["the", "house", "river", "small", "green", "old", "man", "woman", "saw", "near", "with", "and", "of"]


def prose(words: int, seed: int = 0) -> str:
    """Each of these words is one token."""
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def longest_line(characters: str) -> list[str]:
    return ["".join(random.Random(0).choices(characters, k=LONGEST_LINE))]


def table(rows: int, classes: int, more_columns: int = 0) -> Iterator[str]:
    yield "label,text" + ",x" * more_columns
    for row in range(rows):
        yield f"{row % classes},w{row % classes} {prose(9, row)}" + ",1" * more_columns


def tagged(sentences: int, words: int, tags: int) -> Iterator[str]:
    for number in range(sentences):
        yield from (f"{word}\tT{(number + n) % tags}" for n, word in enumerate(prose(words, number).split()))
        yield ""


def propositions(sentences: int, words: int) -> Iterator[str]:
    """The second word of each sentence is its predicate."""
    for number in range(sentences):
        for n, word in enumerate(prose(words, number).split(), start=1):
            added = {1: "_\tARG0", 2: "see.01\tV"}.get(n, "_\t_")
            yield f"{n}\t{word}" + "\t_" * 8 + f"\t{added}"
        yield ""


def vectors(words: int, width: int) -> Iterator[str]:
    return (word + " 0.25" * width for word in chain((f"w{n}" for n in range(words)), WORDS))


FILES: dict[str, Callable[[], Iterable[str]]] = {
    "longest.txt": lambda: longest_line(3 * (ascii_lowercase + "    ") + "!"),
    "one-word.txt": lambda: longest_line("a"),
    "marks.txt": lambda: longest_line("1.,-'@/:<{ "),
    "unspaced.txt": lambda: longest_line("a1.-'/"),
    "too-long.txt": lambda: ["a" * (LONGEST_LINE + 1)],
    **{
        f"{tokens}.txt": lambda tokens=tokens: [prose(tokens - 1)]
        for tokens in (256, 1024, 4096, 10_000, 100_000)
    },
    "short.txt": lambda: [prose(12, seed) for seed in range(100)],
    "small.csv": lambda: table(100, 2),
    "wide.csv": lambda: table(1000, 2, more_columns=9998),
    "2000.csv": lambda: table(20_000, 2000),
    "2001.csv": lambda: table(20_000, 2001),
    "small.tsv": lambda: tagged(20, 10, 5),
    "long.tsv": lambda: tagged(2, 10_000, 17),
    "2000.tsv": lambda: tagged(2000, 10, 2000),
    "500.tsv": lambda: tagged(500, 10, 500),
    "small.conllu": lambda: propositions(20, 10),
    "long.conllu": lambda: propositions(2, 10_000),
    "many.vec": lambda: vectors(2_000_000, 300),
    "wide.vec": lambda: vectors(5000, 4096),
    "too-wide.vec": lambda: vectors(1, 4097),
}
ONCE = "--epochs 1 --holdout 0 -o"
CLASSIFIER, TAGGER = f"classifier train small.csv {ONCE} classifier", f"tagger train small.tsv {ONCE} tagger"
ROLES = f"roles train small.conllu {ONCE} roles"
LONG_PAIRS = "finetune --prefix '' --max-source-tokens 4096 --max-target-tokens 4096 -o out --train"


def writing(tokens: int) -> str:
    return f"--min-new-tokens {tokens} --max-new-tokens {tokens}"


# A name, whether it is to be done or refused, and command lines, of which the last is measured.
TRIALS = [
    ("line-score", True, "score longest.txt longest.txt"),
    ("line-classifier", True, CLASSIFIER, "classifier predict classifier -i longest.txt --explain"),
    ("line-tagger", True, TAGGER, "tagger predict tagger -i longest.txt"),
    ("line-tagger-unspaced", False, TAGGER, "tagger predict tagger -i unspaced.txt"),
    ("line-tagger-one-word", True, TAGGER, "tagger predict tagger -i one-word.txt"),
    ("line-roles", True, ROLES, "roles predict roles -i longest.txt"),
    ("line-translate-marks", True, "translate -i marks.txt"),
    ("line-generate", False, "generate -i longest.txt"),
    ("line-too-long", False, "translate -i too-long.txt"),
    ("tokens-source", True, "generate -i 4096.txt --max-new-tokens 128"),
    ("tokens-output", True, f"generate Hello {writing(4096)}"),
    ("beams", True, f"generate Hello --beams 256 {writing(128)}"),
    ("beams-long-source", True, "generate -i 4096.txt --beams 256 --max-new-tokens 16"),
    ("beams-long-output", True, f"generate Hello --beams 4 {writing(4096)}"),
    ("config", False, "generate Hello --model huge"),
    ("finetune-1024", True, f"{LONG_PAIRS} 1024.txt 1024.txt"),
    ("finetune-4096", True, f"{LONG_PAIRS} 4096.txt 4096.txt"),
    ("inspect", True, f"inspect --prompt -i 256.txt --beams 16 {writing(256)} -o page.html"),
    ("columns", True, "classifier train wide.csv -o out"),
    ("classes", True, "classifier train 2000.csv -o out"),
    ("classes-too-many", False, "classifier train 2001.csv -o out"),
    ("hidden", True, f"classifier train 2000.csv --preset textbook --hidden 2048 {ONCE} out"),
    ("sentence-tagger", True, f"tagger train long.tsv --crf {ONCE} out"),
    ("sentence-roles", True, f"roles train long.conllu {ONCE} out"),
    ("sentence-tagged", True, TAGGER, "tagger predict tagger -i 100000.txt"),
    ("sentence-labelled", True, ROLES, "roles predict roles -i 10000.txt"),
    ("tags", True, f"tagger train 2000.tsv {ONCE} out"),
    ("tags-crf", True, f"tagger train 500.tsv --crf {ONCE} out"),
    ("vectors-many", True, f"tagger train small.tsv --vectors many.vec {ONCE} out"),
    ("vectors-wide", True, f"tagger train small.tsv --vectors wide.vec {ONCE} out"),
    ("vectors-too-wide", False, f"tagger train small.tsv --vectors too-wide.vec {ONCE} out"),
    ("references", True, "score short.txt" + " short.txt" * 256),
    ("resamples", True, "score short.txt short.txt --compare short.txt --resamples 1000000"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mebibytes", type=int, default=8192)
    parser.add_argument("--cpu-seconds", type=int, default=300)
    parser.set_defaults(rounds=1)


def claim_the_largest_sizes(folder: Path) -> None:
    """t5-small's files, with a config.json that claims every size at its limit."""
    shutil.copytree(find_model("t5-small"), folder, dirs_exist_ok=True)
    largest = {key: high for key, _, high in NUMBERS.values()}
    (folder / "config.json").write_text(json.dumps({"model_type": "t5", **largest}), encoding="utf-8")


def try_limit(is_done: bool, lines: list[str], bench: Bench, name: str) -> None:
    for file in FILES.keys() & " ".join(lines).split():
        bench.write(file, FILES[file]())

    def attempt(turn: Turn) -> Figures:
        for line in lines[:-1]:
            turn.provide(line)
        if "--model huge" in lines[-1]:
            claim_the_largest_sizes(turn.folder / "huge")
        usage = turn.attempt("-m", "minnlp", *shlex.split(lines[-1]))
        is_refused = usage.status in (1, 2) and "minnlp: error" in usage.errors.strip().rpartition("\n")[2]
        if not (usage.status == 0 if is_done else is_refused):
            raise SystemExit(f"{usage.errors}\n{name} ended with status {usage.status}, at {usage.figures}")
        return usage.figures

    caps = Caps(bench.options.mebibytes, bench.options.cpu_seconds)
    bench.compare(f"{name}, {'done' if is_done else 'refused'}", {"minnlp": attempt}, caps=caps)


ROWS = {name: partial(try_limit, is_done, lines) for name, is_done, *lines in TRIALS}
