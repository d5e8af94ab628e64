"""The docs' shell examples. Each runs here on small inputs, unless `NOT_RUN` says why it is only parsed."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest

from minnlp.cli.main import build_parser, main
from tests.classification.topics import examples, write_csv
from tests.cli.conftest import save_tiny_t5
from tests.tagging import corpora
from tests.test_docs import PAGES, ROOT

NOT_RUN = {
    "it installs packages": r"^pip ",
    "it starts a process for each GPU": r"^torchrun ",
    "it needs a GPU": r"--device cuda|check_gpu",
    "it downloads from the hub": r"hf://|^minnlp download|--model \S+/\S+|--model \S*t5-(base|large)",
    "it is a benchmark": r"^python scripts/benchmarks ",
    "it is another program": r"^(python|ruff|mypy|lint-imports|mkdocs|msgfmt|\.ci/run)",
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# In a block that names no language, the lines that start otherwise are a command's output.
STARTS_A_COMMAND = re.compile(r"(\$ |[A-Z_]+=|(minnlp|python|pip|torchrun|cat|echo) )")


def commands(page):
    """Each command, without its comment, its variables, or the brackets round what is optional."""
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        for line in block.replace("\\\n", " ").splitlines():
            if language in ("sh", "bash") or (language in ("", "console") and STARTS_A_COMMAND.match(line)):
                for command in filter(None, re.sub(r"^\$ |(^| +)# .*", "", line).split(" && ")):
                    command = re.sub(r"^([A-Z_]+=\S+ )+", "", command)
                    command = re.sub(r" \[([^]]*?)( \.\.\.)?\]", r" \1", command)
                    yield command.replace("python scripts/translate.py", "minnlp translate")


def why_not_run(command):
    return next((reason for reason, pattern in NOT_RUN.items() if re.search(pattern, command)), None)


RUN = {page.name: [each for each in commands(page) if not why_not_run(each)] for page in PAGES}
PARSED = sorted({each for page in PAGES for each in commands(page) if why_not_run(each)})

ENGLISH = "".join(f"We saw {count} houses.\n" for count in range(2, 12))
CUE = "00:00:01,000 --> 00:00:03,000\nThe house is small.\n"
TEXTS = {
    **dict.fromkeys([".txt", ".en", ".de", ".fr", ".ro"], ENGLISH),
    ".md": "# The house\n\nIt is *small*.\n",
    ".html": "<p>The house is <b>small</b>.</p>\n",
    ".srt": f"1\n{CUE}",
    ".vtt": f"WEBVTT\n\n{CUE.replace(',', '.')}",
    **dict.fromkeys([".po", ".pot"], 'msgid "Open %s"\nmsgstr ""\n'),
    ".jsonl": (json.dumps({"article": "We saw a goal today.", "summary": "A goal."}) + "\n") * 2,
    "glove.6B.50d.txt": "the 0.1 0.2\nfish 0.3 -1\n",
    "roster.txt": "Ana\n",
}
OUTPUT_OPTIONS = {"-o", "--output", "--plot", "--mistakes", "--csv", "--results"}


def provide_inputs(words):
    """Write a small file for each name that the command reads and that no earlier command wrote."""
    for option, word in pairwise(["", *words]):
        path = Path(word)
        if option in OUTPUT_OPTIONS or " " in word or path.exists():
            continue
        if path.suffix == ".csv":
            columns = [name for flag, name in pairwise(words) if flag == "--column"]
            table = ",".join(["id", *columns]) + "\n" + ",".join(["1", *["A small house."] * len(columns)])
            path.write_text(table, encoding="utf-8") if columns else write_csv(path, examples(30))
        elif path.suffix == ".conllu":
            corpora.write(
                path, corpora.sentences(12), corpora.propositions if "-up-" in word else corpora.conllu
            )
        elif text := TEXTS.get(path.name) or TEXTS.get(path.suffix):
            path.write_text(text, encoding="utf-8")
        elif path.suffix == ".zip":
            shutil.make_archive(path.stem, "zip", "hw3/student")
        elif word.startswith("submissions"):
            shutil.copytree("hw3/student", "submissions/bo")


def cheapened(words):
    """Training takes two steps, and T5's starts from a tiny T5."""
    if words[0] in ("finetune", "pretrain"):
        if not Path("tiny").exists():
            save_tiny_t5(Path("tiny"), [text for text, _ in examples(30)])
        return [*words, "--model", "tiny", "--max-steps", "2"]
    return [*words, "--max-steps", "2"] if words[1:2] == ["train"] else words


@pytest.mark.parametrize("page", [page for page in RUN if RUN[page]])
def test_these_pages_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for command in RUN[page]:
        feeder, _, last = command.rpartition(" | ")
        piped_file = feeder.removeprefix("cat ") if feeder.startswith("cat ") else "piped.txt"
        program, *words = shlex.split(last)
        assert program == "minnlp", f"{command}: if this cannot run here, give the reason in NOT_RUN"
        provide_inputs([piped_file, *words])
        with Path(piped_file).open(encoding="utf-8") as piped:
            monkeypatch.setattr("sys.stdin", piped)
            assert main(cheapened(words)) == 0, f"{command}\n{capsys.readouterr().err}"


@pytest.mark.parametrize("command", PARSED, ids=lambda command: f"{why_not_run(command)}: {command}")
def test_these_commands_are_only_parsed(command, monkeypatch):
    words = shlex.split(command)
    for word in words:
        assert not word.startswith(("scripts/", "tests/", ".ci/")) or (ROOT / word).exists()
    if "minnlp" in words:
        arguments = words[words.index("minnlp") + 1 :]
        build_parser(arguments[:1]).parse_args(arguments)
    elif words[0] == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        assert set(re.findall(r"[\[,](\w+)", command)) <= project["optional-dependencies"].keys()
    elif "scripts/benchmarks" in words:
        monkeypatch.syspath_prepend(ROOT / "scripts/benchmarks")
        runpy.run_path(ROOT / "scripts/benchmarks/__main__.py")["parse_arguments"](words[2:])
