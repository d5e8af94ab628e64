"""Run every command of an installed minnlp, away from the source, on files made here.

Use the Python of a new environment that holds minnlp and its declared dependencies alone:

    ENVIRONMENT/bin/python scripts/check_install.py
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from importlib import metadata, resources, util
from pathlib import Path

FILES = {
    "guide.md": "# The house\n\nRun `make` and read the [book](guide.md).\n",
    "app.pot": 'msgid "The house of %s is small."\nmsgstr ""\n',
    "film.srt": "1\n00:00:01,000 --> 00:00:03,000\nThe house is small.\n",
    "film.vtt": "WEBVTT\n\n00:00:01.000 --> 00:00:03.000\nThe house is small.\n",
    "train.ro": "Casa este mică.\nPisica doarme.\n" * 4,
    "train.en": "The house is small.\nThe cat sleeps.\n" * 4,
    "topics.csv": "text,label\n"
    + "".join(f"goal match {n},sport\nbank price {n},money\n" for n in range(20)),
    "tagged.txt": "The/DET cat/NOUN sleeps/VERB ./PUNCT\nA/DET dog/NOUN barks/VERB ./PUNCT\n" * 20,
}
# Each command, and something that it must print.
COMMANDS = [
    ("translate 'Austria is small.' --to de", "Österreich"),
    # Each of these formats has a parser of its own among the dependencies.
    ("translate -i guide.md --to de", "Buch](guide.md)"),
    ("translate -i app.pot --to de", "Haus von %s"),
    ("translate -i film.srt --to de", "00:00:03,000\nDas Haus"),
    ("translate -i film.vtt --to de", "00:00:03.000\nDas Haus"),
    ("verify", "matches"),
    ("finetune --train train.ro train.en --from ro --to en -o tuned --max-steps 2", ""),
    ("translate -i train.ro -o out.en --model tuned", ""),
    ("score train.en train.en", "100"),
    ("classifier train topics.csv -o topics", ""),
    ("classifier predict topics 'a late goal'", "sport"),
    ("tagger train tagged.txt -o tagger", ""),
    ("tagger predict tagger 'A cat barks.'", "NOUN"),
    ("inspect 'The house is small.' --to de -o page.html", ""),
    ("course labs -o labs", "7_looking_inside.ipynb"),
    ("course build bleu -o bleu", ""),
]
# Neither the locale nor Python's own mode may be what makes text UTF-8.
PLAIN_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def run(arguments, folder):
    print("minnlp", arguments, flush=True)
    command = [Path(sys.executable).with_name("minnlp"), *shlex.split(arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | PLAIN_LOCALE, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


if __name__ == "__main__":
    package = resources.files("minnlp")
    assert Path(str(package)).is_relative_to(sys.prefix), "minnlp must be installed, and not as editable"
    assert not util.find_spec("transformers"), "this environment holds more than minnlp's dependencies"
    assert (package / "py.typed").is_file() and "LICENSE" in [file.name for file in metadata.files("minnlp")]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        for arguments, expected in COMMANDS:
            assert expected in (printed := run(arguments, folder)), printed
        assert "Haus" in Path(folder, "page.html").read_text(encoding="utf-8")
        (graded,) = json.loads(run("course grade bleu bleu/solution --json", folder))
        assert graded["score"] == graded["max_score"] > 0, graded
    print("the installed package works")
