import json
import subprocess
import sys

import pytest

from minnlp.cli.main import main
from tests.classification.topics import examples, write_csv


def run(*arguments):
    return main(["classifier", *map(str, arguments)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    assert run("train", write_csv(folder / "train.csv", examples()), "-o", folder / "model") == 0
    return folder / "model"


def test_train_says_what_it_chose_and_does_not_repeat_itself(tmp_path, capsys):
    train, valid = (
        write_csv(tmp_path / "a.csv", examples()),
        write_csv(tmp_path / "b.csv", examples(9, seed=1)),
    )
    command = ["train", train, "--valid", valid, "-o", tmp_path / "model", "--max-steps", 50]
    assert run(*command) == 0
    out, err = capsys.readouterr()
    assert "the label is column 'label' and the text is 'text'" in err
    assert "33.3%" in err and "after 50 steps" in err
    assert "accuracy 1.0000" in out and "precision" in out
    assert run(*command) == 0
    again = capsys.readouterr()
    assert again.out == out and "already finished" in again.err
    assert run(*command, "--seed", 1) == 1
    assert "seed was 0 and is now 1" in capsys.readouterr().err


def test_evaluate(model, tmp_path, capsys):
    pairs = [("garlic soup", "food"), ("bank loan", "money"), ("bank profit", "food"), ("a goal", "sport")]
    assert (
        run("evaluate", model, write_csv(tmp_path / "a.csv", pairs), "--json", "--plot", tmp_path / "a.png")
        == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert (report["accuracy"], report["normalized_confusion"][0]) == (0.75, [0.5, 0.5, 0])
    assert (tmp_path / "a.png").exists()


def test_predict_keeps_lines_aligned(model, tmp_path):
    (tmp_path / "in.txt").write_text("garlic\u2028soup\n\nbank, loan\n" * 500, encoding="utf-8")
    assert run("predict", model, "-i", tmp_path / "in.txt", "-o", tmp_path / "out.txt") == 0
    lines = (tmp_path / "out.txt").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines] == ["food", "", "money"] * 500


def test_predict_json_with_words(model, capsys):
    assert run("predict", model, "--json", "the new coach", " ", "--explain") == 0
    first, blank = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["label"], next(iter(first["words"])), blank["label"]) == ("sport", "coach", None)
    assert sum(first["probabilities"].values()) == pytest.approx(1, abs=1e-5)


def test_failures_are_one_line_and_lose_nothing(model, tmp_path, capsys):
    source = write_csv(tmp_path / "a.csv", examples())
    before = source.read_bytes()
    for status, *command in [
        (2, "predict", model, "-i", source, "-o", source),
        (1, "predict", model, "-i", tmp_path / "absent.txt", "-o", source),
        (2, "predict", model, "text", "-i", source),
        (1, "evaluate", tmp_path, source),
        (1, "train", source, "-o", tmp_path),
        (2, "train", source, "-o", tmp_path / "new", "--epochs", 0),
    ]:
        assert run(*command) == status
        assert capsys.readouterr().err.count("\n") == 1
    assert list(tmp_path.iterdir()) == [source] and source.read_bytes() == before


def test_help_does_not_import_torch():
    code = "import sys, minnlp.cli.classifier; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
