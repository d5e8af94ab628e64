import json
import shutil

import pytest
import torch
from seqeval.metrics import f1_score

from minnlp import MinnlpError, MinnlpWarning, Tagger, train_tagger
from minnlp.metrics.spans import convert
from minnlp.tagging.settings import PRESETS
from minnlp.tagging.task import TaggingTask
from minnlp.training.signals import TrainingInterrupted
from tests.tagging import corpora
from tests.tagging.corpora import SMALL, pairs, sentences, write
from tests.training.toy import interrupt_loss


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger") / "model"
    train_tagger(pairs(), folder, **SMALL)
    return folder


@pytest.fixture(scope="module")
def tagger(folder):
    return Tagger.load(folder)


@pytest.fixture(scope="module")
def chunker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chunker")
    return train_tagger(write(folder / "train.txt", sentences(), corpora.columns), folder / "model", **SMALL)


def words_of(tagged):
    return [[word for word, _ in sentence] for sentence in tagged]


def test_it_reads_context_and_the_spelling_of_unknown_words(tagger):
    report = tagger.evaluate(pairs(30, seed=1))
    assert (report.accuracy, report.unknown_accuracy) == (1, 1) and report.unknown_words > 10
    assert tagger.predict("Milan duck the duck.") == [
        [("Milan", "PROPN"), ("duck", "VERB"), ("the", "DET"), ("duck", "NOUN"), (".", "PUNCT")]
    ]


@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - {"default", "entities", "t5"}))
def test_each_preset_learns_what_no_table_of_words_can(tmp_path, preset):
    rate = 1.0 if preset == "lstm" else 0.03
    size = {"textbook": 8, "lstm": 1}.get(preset)
    options = {"epochs": 3, "hidden": (24,), "learning_rate": rate, "batch_size": size, "progress_bar": False}
    tagger = train_tagger(pairs(), tmp_path, preset=preset, **options)
    assert tagger.tag([["the", "fish", "fish", "the", "fish", "."]])[0][1:3] == ["NOUN", "VERB"]


def test_tags_do_not_depend_on_the_batch(tagger, chunker):
    odd = [["Zzz"] * 40, [], ["the"], ["x" * 300, "👍", "10 000", ""], *words_of(pairs(5))]
    for model in (tagger, chunker):
        together = model.tag(odd)
        assert together == [model.tag([words])[0] for words in odd]
        assert list(map(len, together)) == list(map(len, odd))
    assert tagger.tag([]) == tagger.predict("  ") == []


def test_the_report_counts_words_sentences_and_unknown_words(tagger):
    data = [[("the", "DET"), ("fish", "VERB"), ("duck", "VERB"), ("Mona", "NOUN"), (".", "_")], *pairs(1)]
    report, words = tagger.evaluate(data), 4 + len(data[1])
    assert (report.accuracy, report.sentence_accuracy) == ((words - 2) / words, 0.5)
    assert [tuple(mistake) for mistake in report.mistakes] == [
        (2, "VERB", "NOUN", "the [fish] duck Mona ."),
        (4, "NOUN", "PROPN", "the fish duck [Mona] ."),
    ]
    assert report.unknown_accuracy == 1 - 1 / report.unknown_words


def test_span_f1_is_seqevals_in_any_scheme(chunker):
    data = pairs(20, seed=1, column=2)
    assert chunker.evaluate(data).f1 == 1
    data = [[(word, "O" if word == "old" else tag) for word, tag in sentence] for sentence in data]
    true = [[tag for _, tag in sentence] for sentence in data]
    expected = f1_score(true, chunker.tag(words_of(data)))
    bioes = [
        list(zip(w, convert(t, "bioes"), strict=True)) for w, t in zip(words_of(data), true, strict=True)
    ]
    assert chunker.evaluate(data).f1 == chunker.evaluate(bioes).f1 == pytest.approx(expected) and expected < 1


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Mona PROPN O", "Mona PROPN B-NP"),
        ("Mona PROPN", "Mona PROPN B-NP"),
        ("Mona O PROPN", "Mona B-NP PROPN"),
        ("Mona", "Mona\tB-NP"),
    ],
)
def test_only_a_column_of_the_taggers_own_tags_is_overwritten(chunker, given, expected):
    assert chunker.retag(chunker.parse([given], "file", format="columns")) == [expected]


def test_spans_stay_out_of_the_column_of_parts_of_speech(chunker):
    row = chunker.retag(chunker.parse(["Mona duck the fish."], "text"))[2].split("\t")
    assert (row[3], row[9]) == ("_", "Tag=B-NP")


def test_json_lines_and_csv_are_trained_on_scored_and_tagged(tmp_path):
    records = [
        dict(zip(("text", "pos", "ner"), zip(*each, strict=True), strict=False)) for each in sentences()
    ]
    path, table = tmp_path / "a.jsonl", tmp_path / "a.csv"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    tagger = train_tagger(path, tmp_path / "model", word="text", tag="pos", **SMALL)
    write(table, sentences(9), lambda _, word, pos, chunk, role: f"{word},{pos},{chunk}")
    assert tagger.evaluate(path).accuracy == tagger.evaluate(table).accuracy == 1
    (line,) = tagger.retag(tagger.parse([json.dumps({"text": ["the", "fish", "duck", "Mona", "."]})], "file"))
    assert json.loads(line)["tags"][:3] == ["DET", "NOUN", "VERB"]
    assert tagger.predict("Mona duck the fish.")[0][1] == ("duck", "VERB")


def test_tags_may_stand_before_the_words(tmp_path):
    path = write(tmp_path / "a.txt", sentences(), lambda _, word, pos, chunk, role: f"{pos} {chunk} {word}")
    tagger = train_tagger(path, tmp_path / "model", word="3", tag="1", valid=path, **SMALL)
    assert tagger.evaluate(path).accuracy == 1


def test_a_column_of_other_tags_is_scored_only_if_it_is_named(tagger, tmp_path):
    path = tmp_path / "a.conllu"
    write(path, sentences(3), lambda n, word, pos, *rest: corpora.conllu(n, word, pos.lower(), *rest))
    with pytest.raises(MinnlpError, match="few or no tags like the tagger's"):
        tagger.evaluate(path)
    assert tagger.evaluate(path, tag="upos").accuracy == 0


def test_lemmas_in_and_xpos_out(tmp_path):
    path = write(tmp_path / "a.conllu", sentences(), corpora.conllu)
    tagger = train_tagger(path, tmp_path / "model", word="lemma", tag="xpos", **SMALL)
    assert tagger.evaluate(path).accuracy > 0.95 and "NO" in tagger.tags.names
    assert all(form == form.lower() for form in tagger.lexicon.vocabulary.forms)
    with pytest.raises(MinnlpError, match="nothing in the column 'lemma'"):
        tagger.predict("The fish.")


def test_the_vocabulary_never_sees_held_out_words(tmp_path):
    data = [[(f"word{number}", "A"), ("and", "B2")] for number in range(40)]
    tagger = train_tagger(data, tmp_path, **SMALL | {"epochs": 1, "holdout": 0.25})
    counts = json.loads((tmp_path / "corpus.json").read_bytes())
    assert len(tagger.lexicon.vocabulary.forms) == 31 and counts["validation"]["unknown_words"] == 10


@pytest.mark.parametrize("tune", [False, True])
def test_vectors_tag_words_that_training_never_saw(tmp_path, tune):
    (tmp_path / "v.txt").write_text("".join(f"w{n} {n % 2 * 2 - 1} 0.5\n" for n in range(60)))
    data = [[(f"w{n}", "ODD" if n % 2 else "EVEN")] for n in range(60)]
    options = SMALL | {"characters": 0, "affixes": 0, "batch_size": 5, "tune_vectors": tune, "holdout": 0}
    tagger = train_tagger(data[:40], tmp_path / "model", vectors=tmp_path / "v.txt", **options)
    assert tagger.evaluate(data[40:]).unknown_accuracy == 1
    offsets = tagger.network.reader.features.parts["vectors"].offsets
    assert offsets.any() if tune else offsets is None
    with pytest.warns(MinnlpWarning, match="only 0% of the training words have a vector"):
        train_tagger(pairs(3), tmp_path / "other", vectors=tmp_path / "v.txt", **options | {"epochs": 1})


def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    data, options = pairs(30, column=2), SMALL | {"epochs": 2, "dropout": 0.3}
    whole = train_tagger(data, tmp_path / "whole", **options)
    interrupt_loss(monkeypatch, TaggingTask, 3)
    with pytest.raises(TrainingInterrupted):
        train_tagger(data, tmp_path / "broken", **options)
    with pytest.raises(MinnlpError, match="training data was"):
        train_tagger(data[1:], tmp_path / "broken", **options)
    resumed = train_tagger(data, tmp_path / "broken", **options)
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)


def test_the_default_suits_itself_to_sparse_spans(tmp_path, chunker):
    data = [[(word, "B-PER" if tag == "PROPN" else "O") for word, tag in each] for each in pairs(9)]
    settings = train_tagger(data, tmp_path, **SMALL | {"epochs": 1}).lexicon.vocabulary.settings
    assert (settings.word_dropout, settings.dropout) == (PRESETS["entities"].word_dropout, SMALL["dropout"])
    assert chunker.lexicon.vocabulary.settings.word_dropout == PRESETS["default"].word_dropout


def test_a_blank_is_outside_only_where_no_word_is_tagged_so(tmp_path):
    data = [[(word, "_" if tag == "O" else tag) for word, tag in each] for each in pairs(9, column=2)]
    train_tagger(data, tmp_path / "a", **SMALL | {"epochs": 1})
    assert json.loads((tmp_path / "a" / "balance.json").read_bytes())["training_words"]["O"] == 9
    with pytest.warns(MinnlpWarning, match="9 of 10 sentences lack tags"):
        train_tagger(data + pairs(1, column=2), tmp_path / "b", **SMALL | {"epochs": 1})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "has no tagged sentence"),
        ([["the", "fish"]], "sentence 1: give a list of"),
        ([[("Mona", "B_NP")], *pairs(9, column=2)], "line 1: 'B_NP' marks no span"),
        ([[("a", "X")] * 10_001], "sentence 1 has over 10,000 words"),
        ([[("a", f"T{n}")] for n in range(2001)], "needs 2,001 tags"),
    ],
)
def test_unusable_data_is_refused_before_anything_is_written(tmp_path, data, message):
    with pytest.raises(MinnlpError, match=message):
        train_tagger(data, tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_string_is_not_tagged_letter_by_letter(tagger):
    with pytest.raises(MinnlpError, match="lists of words"):
        tagger.tag(["the", "fish"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"tags": {"names": ["A"]}}, "damaged"),
        ({"origin": 1}, "damaged"),
    ],
)
def test_a_damaged_model_is_one_line(folder, tmp_path, change, message):
    path = shutil.copytree(folder, tmp_path / "copy") / "tagger.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(MinnlpError, match=message):
        Tagger.load(path.parent)
