"""Small good files and models, made once, for tests that spoil one thing at a time."""

import io
import shlex
import shutil
from contextlib import chdir

import pytest
import sentencepiece
import torch

from minnlp.cli.main import main
from minnlp.t5.checkpoint import save_model
from minnlp.t5.config import END, PAD, UNKNOWN, Config
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TextTask
from tests.classification.topics import examples, write_csv
from tests.tagging import corpora

TINY = Config(vocab_size=140, d_model=8, d_head=4, d_hidden=8, heads=2, encoder_layers=1, decoder_layers=1)
TRAINING = [
    "classifier train table.csv --holdout 0 --epochs 1 -o classifier",
    "tagger train up.conllu --preset window --hidden 4 --holdout 0 --epochs 1 -o tagger",
    "roles train up.conllu --hidden 4 --holdout 0 --epochs 1 -o roles",
]


def save_tiny_t5(folder, texts):
    torch.manual_seed(0)
    save_model(T5(TINY), folder)
    pieces = io.BytesIO()
    ids = {"pad_id": PAD, "eos_id": END, "unk_id": UNKNOWN, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=pieces, vocab_size=40, minloglevel=2, num_threads=1, **ids
    )
    (folder / "spiece.model").write_bytes(pieces.getvalue())
    TextTask.translation("en", "ro").save(folder)


@pytest.fixture(scope="session")
def good_files(tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp("good"), examples(30)
    (folder / "lines.txt").write_text("The soup is hot.\nWe saw a goal.\n", encoding="utf-8")
    shutil.copy(folder / "lines.txt", folder / "other.txt")
    write_csv(folder / "table.csv", pairs)
    save_tiny_t5(folder / "t5", [text for text, _ in pairs])
    corpora.write(folder / "up.conllu", corpora.sentences(12), corpora.propositions)
    (folder / "vectors.txt").write_bytes(b"the 0.1 0.2\nfish 0.3 -1\n")
    (folder / "roster.txt").write_bytes(b"Ana\n")
    with chdir(folder):
        for line in TRAINING:
            assert main(line.split()) == 0
    return folder


@pytest.fixture
def run(good_files, tmp_path, monkeypatch, capfd):
    """Runs a command line in a copy of the good files, and gives its status and its standard error."""
    shutil.copytree(good_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line):
        capfd.readouterr()
        try:
            status = main(shlex.split(line))
        except SystemExit as exit:
            status = exit.code
        return status, capfd.readouterr().err

    return run
