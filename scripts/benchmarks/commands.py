"""Every command and its Python call, on a small input and on one ten times as large.

A command's time is its whole process's. A Python call's leaves out imports and loading the model.
"""

import argparse
import re
import shutil
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from harness import OUT, Bench, Turn, call, command, corpus
from measuring import Figures, stopwatch

import minnlp
from minnlp.data.text import read_lines

SCALES = (1, 10)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scale", type=int, choices=SCALES, help="only the small input, or only the large one"
    )
    parser.add_argument("--no-python", action="store_true", help="only the commands")


class Row(NamedTuple):
    """In each text, {n} stands for the scale, and out for a path that does not exist yet."""

    small: str  # what the small input is; rows without one are run once
    command: str = ""
    python: str = ""
    setup: str = ""  # runs before the Python call is timed
    needs: str = ""  # a command that makes what the row reads

    def __call__(self, bench: Bench, name: str) -> None:
        write_inputs(bench)
        for turn in bench.turns if self.needs else ():
            provide(turn, self.needs)
        scales = [bench.options.scale] if bench.options.scale else SCALES
        for scale in scales if self.small else [1]:
            contestants = {"minnlp, command": command(self.command.format(n=scale))} if self.command else {}
            if self.python and not bench.options.no_python:
                contestants["minnlp, Python"] = call(time_python, self.setup, self.python.format(n=scale))
            bench.compare(f"{name}, {scale} times {self.small}" if self.small else name, contestants)


T5 = "t5 = minnlp.load()"
CLASSIFIER = "classifier train genres10.csv -o classifier"
TAGGER = "tagger train gum1.conllu --tag xpos --epochs 2 -o tagger"
ROLES = "roles train roles1.conllu --epochs 1 -o roles"
COURSE = "course build bleu --seed 1 -o course"
ROWS = {
    "translate": Row(
        "6 paragraphs of Alice",
        "translate -i paragraphs{n}.txt --to fr -o out",
        "t5.translate(lines('paragraphs{n}.txt'), to='fr')",
        T5,
    ),
    "translate-document": Row(
        "6 paragraphs in Markdown",
        "translate -i page{n}.md --to fr -o out",
        "t5.translate_file('page{n}.md', out, to='fr')",
        T5,
    ),
    "embed": Row("33 lines of Alice", "", "t5.embed(lines('alice{n}.txt')[::10])", T5),
    "generate": Row(
        "8 prompts, 2 beams",
        "generate -i prompts{n}.txt --beams 2 --json -o out",
        "t5.generate(lines('prompts{n}.txt'), beams=2)",
        T5,
    ),
    "score": Row(
        "300 lines, compared",
        "score online{n}.txt reference{n}.txt --compare lium{n}.txt",
        "minnlp.paired_bootstrap(lines('online{n}.txt'), lines('lium{n}.txt'), lines('reference{n}.txt'))",
    ),
    "verify": Row("", "verify"),
    "download": Row("", "download -o out"),
    "finetune": Row(
        "16 German pairs",
        "finetune --train de{n}.txt en{n}.txt --from de --to en -o out",
        "minnlp.finetune(zip(lines('de{n}.txt'), lines('en{n}.txt')), out, source='de', to='en')",
    ),
    "finetune-lora": Row(
        "16 German pairs", "finetune --train de{n}.txt en{n}.txt --from de --to en --lora 16 -o out"
    ),
    "pretrain": Row(
        "330 lines of Alice, from scratch", "pretrain alice{n}.txt --preset scratch --epochs 1 -o out"
    ),
    "classifier-t5": Row(
        "100 GUM sentences, frozen", "classifier train few-genres{n}.csv --preset t5 --freeze -o out"
    ),
    "tagger-t5": Row(
        "100 GUM sentences, frozen, 1 epoch",
        "tagger train gum{n}.conllu --preset t5 --freeze --epochs 1 -o out",
    ),
    "classifier-train": Row(
        "1,000 GUM sentences, by genre",
        "classifier train genres{n}.csv -o out",
        "minnlp.train_classifier('genres{n}.csv', out)",
    ),
    "classifier-evaluate": Row(
        "1,000 GUM sentences",
        "classifier evaluate classifier genres{n}.csv",
        "model.evaluate('genres{n}.csv')",
        "model = minnlp.Classifier.load('classifier')",
        CLASSIFIER,
    ),
    "classifier-predict": Row(
        "330 lines of Alice, explained",
        "classifier predict classifier -i alice{n}.txt --explain -o out",
        "model.explain(lines('alice{n}.txt'))",
        "model = minnlp.Classifier.load('classifier')",
        CLASSIFIER,
    ),
    "tagger-train": Row(
        "100 GUM sentences, XPOS, 2 epochs",
        "tagger train gum{n}.conllu --tag xpos --epochs 2 -o out",
        "minnlp.train_tagger('gum{n}.conllu', out, tag='xpos', epochs=2)",
    ),
    "tagger-evaluate": Row(
        "100 GUM sentences",
        "tagger evaluate tagger gum{n}.conllu",
        "model.evaluate('gum{n}.conllu')",
        "model = minnlp.Tagger.load('tagger')",
        TAGGER,
    ),
    "tagger-predict": Row(
        "330 lines of Alice",
        "tagger predict tagger -i alice{n}.txt -o out",
        "model.predict('\\n'.join(lines('alice{n}.txt')))",
        "model = minnlp.Tagger.load('tagger')",
        TAGGER,
    ),
    "roles-train": Row(
        "50 sentences, 1 epoch",
        "roles train roles{n}.conllu --epochs 1 -o out",
        "minnlp.train_roles('roles{n}.conllu', out, epochs=1)",
    ),
    "roles-evaluate": Row(
        "50 sentences",
        "roles evaluate roles roles{n}.conllu",
        "model.evaluate('roles{n}.conllu')",
        "model = minnlp.RoleLabeller.load('roles')",
        ROLES,
    ),
    "roles-predict": Row(
        "6 paragraphs of Alice",
        "roles predict roles -i paragraphs{n}.txt -o out",
        "model.predict('\\n\\n'.join(lines('paragraphs{n}.txt')))",
        "model = minnlp.RoleLabeller.load('roles')",
        ROLES,
    ),
    "inspect": Row(
        "5 words",
        "inspect --prompt -i prompt{n}.txt -o page.html",
        "explore(t5, lines('prompt{n}.txt')[0]).save('page.html')",
        f"{T5}; from minnlp.internals.explorer import explore",
    ),
    "course-list": Row("", "course list"),
    "course-build": Row("", "course build bleu --seed 1 -o out"),
    "course-notebook": Row("", "course build bleu --seed 1 --notebook -o out"),
    "course-labs": Row("", "course labs -o out"),
    "course-grade": Row("1 submission", "course grade course --class class{n}", needs=COURSE),
}


def blocks(path: Path) -> list[str]:
    return ["\n".join(block) + "\n" for filled, block in groupby(read_lines(path), bool) if filled]


def genres(sentences: list[str]) -> Iterable[str]:
    """GUM's sentence ids hold their genre, as in GUM_academic_art-1."""
    for sentence in sentences:
        comments = dict(line[2:].partition(" = ")[::2] for line in sentence.split("\n") if line[:1] == "#")
        yield '{},"{}"'.format(comments["sent_id"].split("_")[1], comments["text"].replace('"', '""'))


@cache
def write_inputs(bench: Bench) -> None:
    from minnlp.data.tagged.raw_text import paragraphs

    alice = list(read_lines(corpus("alice/carroll-alice.txt")))
    prose = [paragraph for paragraph in paragraphs(alice) if len(paragraph) > 60]
    gum, systems = blocks(corpus("ud_english_gum/en_gum-ud-train.conllu.gz")), corpus("wmt17_en_de_systems")
    sources = {  # a name: the size of the small input, and all that there is
        "alice.txt": (330, alice),
        "paragraphs.txt": (6, prose),
        "page.md": (6, [f"## Part {number}\n\n> {text}\n" for number, text in enumerate(prose, 1)]),
        "prompts.txt": (8, [f"summarize: {paragraph}" for paragraph in prose]),
        "online.txt": (300, list(read_lines(systems / "newstest2017.online-A.0.en-de"))),
        "lium.txt": (300, list(read_lines(systems / "newstest2017.LIUM-NMT.4900.en-de"))),
        "reference.txt": (300, list(read_lines(systems / "reference.de"))),
        "de.txt": (16, list(read_lines(corpus("wmt14/newstest2014.en-de.de")))),
        "en.txt": (16, list(read_lines(corpus("wmt14/newstest2014.en-de.en")))),
        "genres.csv": (1000, list(genres(gum))),
        "few-genres.csv": (100, list(genres(gum))),
        "gum.conllu": (100, gum),
        "roles.conllu": (50, blocks(corpus("up_english_ewt/en_ewt-up-test.conllu.gz"))),
    }
    for scale in SCALES:
        for name, (size, items) in sources.items():
            largest = items[:: len(items) // (size * SCALES[-1])][: size * SCALES[-1]]
            bench.write(name.replace(".", f"{scale}."), largest[:: SCALES[-1] // scale])
        words = " ".join(prose[0].split()[: 5 * scale])
        bench.write(f"prompt{scale}.txt", [f"translate English to German: {words}"])


def time_python(setup: str, code: str) -> Figures:
    names = {"minnlp": minnlp, "out": OUT, "lines": lambda name: list(read_lines(name))}
    exec(setup, names)
    for name in re.findall(r"minnlp\.(\w+)\(", code):
        getattr(minnlp, name)  # which imports it
    with stopwatch() as figures:
        exec(code, names)
    return figures


def provide(turn: Turn, needs: str) -> None:
    turn.provide(needs)
    for scale in SCALES if needs == COURSE else ():
        for student in range(scale):
            submission = turn.folder / f"class{scale}/student{student}"
            shutil.copytree(turn.folder / "course/solution", submission, dirs_exist_ok=True)
