"""Every ordinary mistake, on every command: one line that names the file, and nothing lost."""

import errno
import json
import os
import re
import subprocess
import sys
from functools import reduce
from operator import getitem
from pathlib import Path
from subprocess import PIPE

import pytest

ROOT = Path(__file__).parents[2]
# <...> is a file that is read, [...] a model's folder, and out what is written.
LINES = [
    "translate --model [t5] -i <lines.txt> --reference <other.txt> --max-new-tokens 2 -o out",
    "generate --model [t5] -i <lines.txt> --max-new-tokens 2 -o out",
    "score <lines.txt> <other.txt> --compare <other.txt> --resamples 2",
    "finetune --model [t5] --train <lines.txt> <other.txt> --prefix a --max-steps 1 -o out",
    "finetune --model t5 --train <table.csv> --columns 1 2 --prefix a --max-steps 1 -o out",
    "finetune --model t5 --train lines.txt other.txt --valid <table.csv> --columns 1 2 --prefix a -o out",
    "pretrain <lines.txt> --model [t5] --valid <other.txt> --max-steps 1 -o out",
    "classifier train <table.csv> --valid <table.csv> -o out",
    "classifier evaluate [classifier] <table.csv>",
    "classifier predict [classifier] -i <lines.txt> -o out",
    "tagger train <up.conllu> --valid <up.conllu> --vectors <vectors.txt> -o out",
    "tagger evaluate [tagger] <up.conllu> --mistakes out",
    "tagger predict [tagger] -i <lines.txt> -o out",
    "roles train <up.conllu> --valid <up.conllu> --vectors <vectors.txt> -o out",
    "roles evaluate [roles] <up.conllu> --mistakes out",
    "roles predict [roles] -i <lines.txt> -o out",
    "inspect --model [t5] -i <lines.txt> --max-new-tokens 2 -o out.html",
    "verify --model [t5]",
    "course build bleu --seed 1 -o out",
    "course bug <roster.txt> --seed 1 -o out",
]
BAD_FILES = {
    "missing": None,
    "folder": None,
    "binary": bytes(range(256)) * 4,
    "utf-16": "label,text\na,b\n".encode("utf-16"),
    "cp1252": "label,text\na,café\n".encode("cp1252"),
    "cut.gz": b"\x1f\x8b\x08\0",
    "endless-line": b"a" * 1_000_001,
}
each_line = pytest.mark.parametrize("line", LINES, ids=lambda line: "-".join(re.findall(r"\w+", line)[:5]))


def plain(line):
    return re.sub(r"[][<>]", "", line)


def with_each(line, pattern, replacement):
    """The line with one match at a time replaced."""
    return [
        plain(line[: each.start()] + replacement + line[each.end() :]) for each in re.finditer(pattern, line)
    ]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(run, line, naming):
    before = contents()
    status, printed = run(line)
    assert status in (1, 2) and printed.count("minnlp: error: ") == 1, (line, printed)
    assert re.match(f"minnlp: error: .*{re.escape(naming)}.*; .", printed.splitlines()[-1]), (line, printed)
    assert contents() == before, line


@each_line
def test_files_that_cannot_be_read(run, line):
    Path("folder").mkdir()
    for name, content in BAD_FILES.items():
        if content:
            Path(name).write_bytes(content)
        for spoiled in with_each(line, "<.*?>", name):
            assert_refused(run, spoiled, naming=name)


@each_line
def test_an_empty_file_is_refused_or_gives_an_empty_one(run, line):
    Path("void").touch()
    if re.search("generate|predict", line):
        assert run(with_each(line, "<.*?>", "void")[0])[0] == 0 and not Path("out").read_bytes()
        return
    for spoiled in with_each(line, "<.*?>", "void"):
        assert_refused(run, spoiled, naming="void")


@each_line
def test_models_that_cannot_be_loaded(run, line):
    Path("hollow").mkdir()
    for name in ("./missing/model/folder", "hollow", "lines.txt"):
        for spoiled in with_each(line, r"\[.*?\]", name):
            assert_refused(run, spoiled, naming=name.removeprefix("./"))
    for folder in re.findall(r"\[(.*?)\]", line):
        for path in [
            *Path(folder).glob("*.safetensors"),
            Path(folder, "config.json" if folder == "t5" else f"{folder}.json"),
        ]:
            whole = path.read_bytes()
            path.write_bytes(whole[: len(whole) // 2])
            assert_refused(run, plain(line), naming=folder)
            path.write_bytes(whole)


@each_line
def test_outputs_that_cannot_be_written(run, line):
    inputs = re.findall("<(.*?)>", line)
    for name in ["t5", "lines.txt/out", *inputs]:
        for spoiled in with_each(line, r"\bout\b\S*", name):
            assert_refused(run, spoiled, naming=name.removesuffix("/out"))


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize(
    "line",
    [line for line in LINES if " -i " in line and line.endswith("out")],
    ids=lambda line: line.split()[0],
)
def test_a_full_disk_or_an_interruption_leaves_the_old_output(run, line, failure, monkeypatch):
    def fail(_):
        raise failure

    assert run(plain(line))[0] == 0
    Path("out").write_bytes(b"old")
    before = contents()
    monkeypatch.setattr(os, "fsync", fail)
    status, printed = run(plain(line))
    assert (
        status == 1 and re.search("error: (out: cannot write|interrupted)", printed) and contents() == before
    )


def test_finetune_says_which_way_it_trains(run):
    Path("pairs.csv").write_text("Roumain;Anglais\nsupa;soup\n", encoding="utf-8")
    status, printed = run("finetune --model t5 --train pairs.csv --from en --to ro --max-steps 1 -o out")
    assert status == 0 and "column 'Anglais', the target 'Roumain'" in printed
    assert "'soup' → 'supa'" in printed


def places(value, path=()):
    """The path to each value inside a JSON value, with a list's first item standing for the rest."""
    inner = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    for key, item in inner:
        yield (*path, key)
        yield from places(item, (*path, key))


TOKEN = {"content": "soup", "special": False}
UNIGRAM = {"unk_id": 2, "vocab": [[piece, 0] for piece in ("<pad>", "</s>", "<unk>", "▁")]}
T5_LINE, CLASSIFIER_LINE = (
    "translate --model t5 soup --max-new-tokens 1",
    "classifier evaluate classifier table.csv",
)
STORED = {
    "t5/config.json": (T5_LINE, None),
    "t5/minnlp.json": (T5_LINE + " --raw --to de", None),
    "t5/added_tokens.json": (T5_LINE, {"<extra_id_0>": 139}),
    "t5/tokenizer.json": (T5_LINE, {"model": UNIGRAM, "added_tokens": [TOKEN | {"id": 4}]}),
    "t5/tokenizer_config.json": (T5_LINE, {"extra_ids": 9, "added_tokens_decoder": {"49": TOKEN}}),
    "t5/model.safetensors.index.json": (T5_LINE, {"weight_map": {"shared.weight": "shard"}}),
    "classifier/classifier.json": (CLASSIFIER_LINE, None),
}


@pytest.mark.parametrize("name", STORED)
def test_a_wrong_value_in_a_models_json_is_never_a_traceback(run, name):
    (line, whole), path = STORED[name], Path(name)
    whole = json.dumps(whole) if whole else path.read_text(encoding="utf-8")
    if "index" in name:
        Path("t5/model.safetensors").rename("t5/shard")
    statuses = set()
    for *outer, last in places(json.loads(whole)):
        for wrong in (None, -1, [[10**12]]):
            value = json.loads(whole)
            reduce(getitem, outer, value)[last] = wrong
            path.write_text(json.dumps(value), encoding="utf-8")
            statuses.add(run(line)[0])
    path.write_text(whole, encoding="utf-8")
    assert 1 in statuses and run(line)[0] == 0


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX locales and pipes")
def test_an_ascii_locale_and_a_closed_pipe(run):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": str(ROOT)}
    Path("table.csv").write_bytes(Path("table.csv").read_bytes().replace(b"food", "supă".encode()))
    assert run("classifier train table.csv -o soup")[0] == 0
    command = [sys.executable, "-m", "minnlp", "classifier", "predict", "soup"]
    Path("many.txt").write_bytes("garlic soup și bread\n".encode() * 50_000)
    with Path("many.txt").open("rb") as lines:
        process = subprocess.Popen(command, stdin=lines, stdout=PIPE, stderr=PIPE, env=os.environ | locale)
    with process:
        assert process.stdout.readline().decode().startswith("supă\t")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)
    typed = subprocess.run([*command, "supă"], capture_output=True, env=os.environ | locale)
    assert typed.returncode == 0 or b"give it in a UTF-8 file" in typed.stderr  # macOS always reads UTF-8
