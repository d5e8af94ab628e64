"""Every cell of every lab runs, on small inputs, and shows what its text says that it does."""

import nbformat
import pytest
import torch

import minnlp
from minnlp.cli.main import main
from minnlp.course.labs import data
from minnlp.internals.explorer.figures.picture import Picture
from tests.course.cells import Session, code_of
from tests.finetuning.small import tiny  # noqa: F401
from tests.training.pictures import no_pictures  # noqa: F401


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labs")
    assert main(["course", "labs", "-o", str(folder)]) == 0
    return folder


def run(path, **parameters):
    """The names that the lab defined."""
    notebook, session = nbformat.read(path, 4), Session()
    nbformat.validate(notebook)
    first, *cells = code_of(notebook)
    session.run(first)
    assert parameters.keys() <= session.names.keys()
    session.names |= parameters
    shown = [session.run(cell) for cell in cells]
    assert sum(isinstance(value, Picture) for value in shown) >= 4
    assert sum("**Try it.**" in cell.source for cell in notebook.cells) >= 4
    return session.names


def test_an_edited_lab_is_kept_and_a_deleted_one_comes_back(tmp_path, capsys):
    assert main(["course", "labs", "-o", str(tmp_path)]) == 0
    edited, deleted, *others = sorted(tmp_path.iterdir())
    assert len(others) == 5  # each has a test below
    edited.write_text("my notes")
    deleted.unlink()
    assert main(["course", "labs", "-o", str(tmp_path)]) == 0
    assert edited.read_text() == "my notes" and deleted.exists()
    (kept,) = [line for line in capsys.readouterr().out.splitlines() if "was kept" in line]
    assert edited.name in kept


def test_classifier(labs):
    accuracies = run(labs / "1_classifier.ipynb", ROWS=400, EPOCHS=1)["accuracies"]
    assert accuracies["default"] > 0.5


def test_tagger(labs):
    lab = run(labs / "2_tagger.ipynb", SENTENCES=150, EPOCHS=1)
    assert lab["tags_of"]["book"].keys() == {"NOUN", "VERB"}
    assert 0.5 < lab["accuracies"]["most frequent tag"] < 0.95


def test_window_network(labs):
    lab = run(labs / "3_window_network.ipynb", SENTENCES=500, STEPS=40)
    assert lab["by_width"][3] > lab["by_width"][1]
    assert max(lab["lost"], key=lab["lost"].get) == "the word itself"


def test_through_t5(labs, capsys):
    lab = run(labs / "4_through_t5.ipynb")
    assert "the same as the model's layer: True" in capsys.readouterr().out
    assert lab["output"] == list(lab["trace"].ids)


def test_decoding_and_bleu(labs, t5, monkeypatch, capsys):
    monkeypatch.setattr(minnlp, "load", lambda _: t5)
    run(labs / "5_decoding_and_bleu.ipynb", SENTENCES=10, BEAMS=[1])
    greedy, searched, *_ = capsys.readouterr().out.splitlines()
    assert "Die Sonnenblumen sind gelb." in greedy and "Die Sonnenblume ist gelb." in searched


def test_fine_tuning(labs, tiny):  # noqa: F811
    lab = run(labs / "6_fine_tuning.ipynb", MODEL=str(tiny), PAIRS=16, TEST_PAIRS=2)
    assert torch.tensor(lab["moved"]).min() > 0
    assert ("24 July 1984", "1984-07-24") in data.dates(2)


def test_looking_inside(labs, t5, monkeypatch):
    monkeypatch.setattr(minnlp, "load", lambda _: t5)
    lab = run(labs / "7_looking_inside.ipynb")
    assert ("gelesen", "read") in lab["internals"].align(lab["trace"], heads=[(4, 3)]).best()
    assert lab["grid"].top(1)[0][:2] == ("encoder.embedding", "▁French")


def test_the_labs_read_a_teachers_own_files(tmp_path):
    (tmp_path / "rows.csv").write_text("label,text\ngood,A fine film.\nbad,A dull plot.\n")
    (tmp_path / "tagged.txt").write_text("Time/NOUN flies/VERB\n")
    assert ("A fine film.", "good") in data.labelled_texts(str(tmp_path / "rows.csv"))
    assert data.tagged_sentences(5, str(tmp_path / "tagged.txt")) == [[("Time", "NOUN"), ("flies", "VERB")]]
