"""Time every command and its Python call, on a small input and on one ten times as large.

  MINNLP_DATA=corpora python scripts/benchmark_commands.py [ROW ...] [--cpu]

A ROW picks the rows whose names start with it. No setting of minnlp was chosen for their speed.
A command's time is its whole process's. A Python call's leaves out imports and loading the model.
"""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from measuring import Usage, measure

from minnlp.data.files import write_text
from minnlp.data.tagged.raw_text import paragraphs
from minnlp.data.text import read_lines

SCALES = (1, 10)


class Row(NamedTuple):
    """In each text, {n} stands for the scale, and out for a path that does not exist yet."""

    small: str  # what the small input is; rows without one are run once
    command: str = ""
    call: str = ""
    setup: str = ""  # runs before the call is timed
    needs: str = ""  # a command that makes what the row reads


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
    "classifier-train": Row(
        "1,000 GUM sentences, by genre",
        "classifier train genres{n}.csv -o out",
        "minnlp.train_classifier('genres{n}.csv', out)",
    ),
    "classifier-evaluate": Row(
        "the same",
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
        "the same",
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
        "the same",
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
        "inspect --prompt -i prompt{n}.txt -o out.html",
        "explore(t5, lines('prompt{n}.txt')[0]).html()",
        f"{T5}; from minnlp.internals.explorer import explore",
    ),
    "course-list": Row("", "course list"),
    "course-build": Row("", "course build bleu --seed 1 -o out"),
    "course-grade": Row("1 submission", "course grade course --class class{n}", needs=COURSE),
}

TIMER = """
import json, sys, time, warnings, minnlp
from minnlp.data.text import read_lines
warnings.simplefilter("ignore")
lines = lambda name: list(read_lines(name))
setup, *calls = sys.argv[1:]
exec(setup)
[getattr(minnlp, name) for name in dir(minnlp) if f"minnlp.{name}(" in calls[0]]
times = []
for number, call in enumerate(calls):
    out, start = f"out/{number}", (time.perf_counter(), time.process_time())
    exec(call)
    times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
print("", json.dumps(times), sep="\\n", file=sys.stderr)
"""


def blocks(path: Path) -> list[str]:
    return ["\n".join(block) + "\n" for filled, block in groupby(read_lines(path), bool) if filled]


def genres(sentences: list[str]) -> Iterable[str]:
    """GUM's sentence ids hold their genre, as in GUM_academic_art-1."""
    for sentence in sentences:
        comments = dict(line[2:].partition(" = ")[::2] for line in sentence.split("\n") if line[:1] == "#")
        yield '{},"{}"'.format(comments["sent_id"].split("_")[1], comments["text"].replace('"', '""'))


def write_inputs(data: Path, folder: Path) -> None:
    alice = list(read_lines(data / "alice/carroll-alice.txt"))
    prose = [paragraph for paragraph in paragraphs(alice) if len(paragraph) > 60]
    gum, systems = blocks(data / "ud_english_gum/en_gum-ud-train.conllu.gz"), data / "wmt17_en_de_systems"
    sources = {  # a name: the size of the small input, and all that there is
        "alice.txt": (330, alice),
        "paragraphs.txt": (6, prose),
        "prompts.txt": (8, [f"summarize: {paragraph}" for paragraph in prose]),
        "online.txt": (300, list(read_lines(systems / "newstest2017.online-A.0.en-de"))),
        "lium.txt": (300, list(read_lines(systems / "newstest2017.LIUM-NMT.4900.en-de"))),
        "reference.txt": (300, list(read_lines(systems / "reference.de"))),
        "de.txt": (16, list(read_lines(data / "wmt14/newstest2014.en-de.de"))),
        "en.txt": (16, list(read_lines(data / "wmt14/newstest2014.en-de.en"))),
        "genres.csv": (1000, list(genres(gum))),
        "gum.conllu": (100, gum),
        "roles.conllu": (50, blocks(data / "up_english_ewt/en_ewt-up-test.conllu.gz")),
    }
    for scale in SCALES:
        for name, (size, items) in sources.items():
            spread = islice(
                items[:: len(items) // (size * SCALES[-1])], 0, size * SCALES[-1], SCALES[-1] // scale
            )
            write_text(folder / name.replace(".", f"{scale}."), "\n".join(spread) + "\n")
        words = " ".join(prose[0].split()[: 5 * scale])
        write_text(folder / f"prompt{scale}.txt", f"translate English to German: {words}\n")


def succeed(command: list[str], folder: Path) -> Usage:
    out = folder / "out"
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    used = measure([sys.executable, *command], folder)
    if used.status:
        sys.exit(f"{command[-6:]} failed ({used.status}): {used.errors}")
    return used


def run_command(line: str, folder: Path) -> Usage:
    return succeed(["-m", "minnlp", *shlex.split(line)], folder)


def provide(needs: str, folder: Path) -> None:
    if not needs or (folder / needs.split()[-1]).exists():
        return
    run_command(needs, folder)
    for scale in SCALES if needs == COURSE else ():
        for student in range(scale):
            shutil.copytree(folder / "course/solution", folder / f"class{scale}/student{student}")


def time_row(row: Row, folder: Path, cpu: bool) -> list[str]:
    provide(row.needs, folder)
    scales = list(map(str, SCALES if row.small else SCALES[:1]))
    commands = [run_command(row.command.replace("{n}", scale), folder) for scale in scales]
    cells = [
        " / ".join(f"{used.cpu_seconds if cpu else used.seconds:.1f}" for used in commands),
        " / ".join(f"{used.mebibytes:,.0f}" for used in commands),
    ]
    if not row.call:
        return [*cells, "", ""]
    used = succeed(["-c", TIMER, row.setup, *(row.call.replace("{n}", scale) for scale in scales)], folder)
    calls = " / ".join(f"{times[cpu]:.2f}" for times in json.loads(used.last_error))
    return [*cells, calls, f"{used.mebibytes:,.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--cpu", action="store_true", help="processor seconds, for a busy machine")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="an existing folder to leave the files in")
    args = parser.parse_args()
    chosen = {name: row for name, row in ROWS.items() if name.startswith(tuple(args.rows) or "")}
    if not chosen or "MINNLP_DATA" not in os.environ:
        parser.error("set MINNLP_DATA to the folder of corpora, and name rows that exist")
    print(
        "| row | small input | command, s | peak MiB | Python call, s | peak MiB |\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        write_inputs(Path(os.environ["MINNLP_DATA"]), folder)
        for name, row in chosen.items():
            print(
                "|", " | ".join([f"`{name}`", row.small, *time_row(row, folder, args.cpu)]), "|", flush=True
            )


if __name__ == "__main__":
    main()
