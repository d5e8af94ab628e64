import json
import shutil
from pathlib import Path

import pytest
import torch

from minnlp import MinnlpError, RoleLabeller, Tagger, train_roles, train_tagger
from minnlp.cli.main import main
from minnlp.fast.precision import has_kernel
from minnlp.finetuning.encoder import TextEncoder
from minnlp.tagging import network, t5_states
from minnlp.tagging.batches import Corpus
from minnlp.tagging.task import TaggingTask
from minnlp.training.signals import TrainingInterrupted
from tests.tagging import corpora
from tests.tagging.corpora import pairs, sentences, write
from tests.training.toy import interrupt_loss

# With no spelling features and a head that sees each word alone, only T5 can tell "duck" from "duck".
OPTIONS = {"preset": "t5", "affixes": 0, "characters": 0, "hidden": (24,), "batch_size": 8}
OPTIONS |= {"learning_rate": 0.03, "input_dropout": 0, "dropout": 0, "progress_bar": False}
ODD = ["Zzz", "👍👍", "καλή", "\u200b", "10 000", "</s>", "", "x" * 700, "."]


def t5_weights(model):
    return model.lexicon.t5.encoder.state_dict()


@pytest.fixture(scope="module")
def folder(tiny_t5, tmp_path_factory):
    """Its starting model no longer exists."""
    folder = tmp_path_factory.mktemp("tagger")
    start = shutil.copytree(tiny_t5, folder / "start")
    train_tagger(pairs(), folder / "model", model=start, epochs=7, encoder_rate=0.05, **OPTIONS)
    shutil.rmtree(start)
    return folder / "model"


def test_a_tuned_t5_reads_context_and_is_saved_with_the_tagger(folder, tiny_t5):
    tagger, start = Tagger.load(folder), TextEncoder.load(tiny_t5).state_dict()
    assert tagger.evaluate(pairs(30, seed=1)).accuracy > 0.97
    unchanged = [name for name, weight in t5_weights(tagger).items() if weight.equal(start[name])]
    assert not any("encoder.layers" in name for name in unchanged)
    report, metrics = (json.loads((folder / name).read_bytes()) for name in ("report.json", "metrics.json"))
    assert report["accuracy"] == metrics["scores"]["accuracy"]


@torch.no_grad()
def test_each_word_gets_its_own_pieces_state_in_any_batch(folder, monkeypatch):
    monkeypatch.setattr(network, "TAGGING_BATCH_WORDS", 20)
    tagger = Tagger.load(folder)
    t5, words = tagger.lexicon.t5, [ODD, ["👍"], ["the", "fish"] * 150, ["a", "b"], ODD[::-1]]
    corpus = Corpus(words, tagger.lexicon.vocabulary)
    batches = [corpus.rows(batch) for batch in ([3, 0], [2], [4, 1])]
    for rows, states in zip(batches, t5.of_batches(corpus, batches), strict=True):
        alone = [t5.encoder.vectors([t5.encoder.split_words(words[n])]) for n in corpus.numbers_of(rows)]
        torch.testing.assert_close(states[rows.is_word], torch.cat(alone), atol=1e-4, rtol=0)
        torch.testing.assert_close(t5.of_batch(corpus, rows), states, atol=1e-4, rtol=0)
    together = tagger.tag([*words, []])
    assert together == [tagger.tag([each])[0] for each in [*words, []]]
    assert list(map(len, together)) == [*map(len, words), 0]


@pytest.mark.skipif(not has_kernel("int8", torch.device("cpu")), reason="this CPU has no int8 kernel")
def test_int8_gives_states_that_are_near_and_not_equal(folder):
    taggers = [Tagger.load(folder, "cpu", precision) for precision in ("fp32", "int8")]
    encoders = [tagger.lexicon.t5.encoder for tagger in taggers]
    exact, lossy = (each.vectors([each.split_words(["the", "fish"] * 150)]) for each in encoders)
    assert 0 < (lossy - exact).norm() < 0.05 * exact.norm()
    assert taggers[1].evaluate(pairs(30, seed=1)).accuracy > 0.95


@pytest.mark.parametrize("command", ["tagger", "roles"])
def test_a_model_without_t5_takes_no_precision(command, capsys):
    stored = Path(__file__).parents[1] / "stored/version1" / command
    assert main([command, "predict", str(stored), "We fish.", "--precision", "int8"]) == 2
    assert "has no T5, so it takes no --precision" in capsys.readouterr().err


def test_a_frozen_t5_reads_each_sentence_once_and_does_not_change(tiny_t5, tmp_path, monkeypatch):
    read, vectors, data = [], TextEncoder.vectors, pairs(30, column=2)
    monkeypatch.setattr(
        TextEncoder, "vectors", lambda self, batch: read.extend(batch) or vectors(self, batch)
    )
    tagger = train_tagger(data, tmp_path, model=tiny_t5, freeze=True, **OPTIONS)
    assert len(read) == len(set(map(tuple, data)))
    torch.testing.assert_close(t5_weights(tagger), TextEncoder.load(tiny_t5).state_dict(), atol=0, rtol=0)
    assert tagger.evaluate(data).f1 > 0.8


@pytest.mark.parametrize("freeze", [False, True])
def test_a_resumed_run_ends_with_the_same_weights(tiny_t5, folder, tmp_path, monkeypatch, freeze):
    data, options = pairs(20, column=2), OPTIONS | {"model": tiny_t5, "epochs": 2, "freeze": freeze}
    whole = train_tagger(data, tmp_path / "whole", **options)
    interrupt_loss(monkeypatch, TaggingTask, 3)
    with pytest.raises(TrainingInterrupted):
        train_tagger(data, tmp_path / "broken", **options)
    with pytest.raises(MinnlpError, match="starting weights was"):
        train_tagger(data, tmp_path / "broken", **options | {"model": folder / "encoder"})
    resumed = train_tagger(data, tmp_path / "broken", **options)
    for weights_of in (t5_weights, lambda tagger: tagger.network.state_dict()):
        torch.testing.assert_close(weights_of(resumed), weights_of(whole), rtol=0, atol=0)


@pytest.mark.parametrize("freeze", [False, True])
def test_roles_are_learned_on_t5(tiny_t5, tmp_path, freeze):
    path = write(tmp_path / "train.conllu", sentences(), corpora.propositions)
    options = OPTIONS | {"role_hidden": (16,), "epochs": 5, "freeze": freeze}
    train_roles(path, tmp_path / "model", model=tiny_t5, **options).save(tmp_path / "copy")
    labeller = RoleLabeller.load(tmp_path / "copy")
    assert labeller.predict("Mona duck the book.") == [("duck", [("ARG0", "Mona"), ("ARG1", "book")])]
    assert [frame.predicate for frame in labeller.label([ODD], [[1, 3]])[0]] == [1, 3]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[("καλή", "ADJ"), ("μέρα", "NOUN")]], {}, "cannot spell 100% .* default preset"),
        (pairs(9), {"freeze": True}, "states for up to 10 words"),
        (pairs(9), {"preset": "default"}, "--model needs --preset t5"),
        (pairs(9), {"preset": "window", "freeze": True}, "--freeze needs --preset t5"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(
    tiny_t5, tmp_path, monkeypatch, data, options, message
):
    monkeypatch.setattr(t5_states, "MAX_KEPT_NUMBERS", 160)
    with pytest.raises(MinnlpError, match=message):
        train_tagger(data, tmp_path / "model", **{"preset": "t5", "model": tiny_t5} | options)
    assert not (tmp_path / "model").exists()


def test_a_folder_that_lost_its_t5_is_one_line(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("encoder"))
    with pytest.raises(MinnlpError, match="copy the whole folder again"):
        Tagger.load(tmp_path / "copy")
