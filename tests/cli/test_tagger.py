import json
import subprocess
import sys

import conllu
import pytest

from minnlp.cli.main import main
from tests.tagging import corpora
from tests.tagging.corpora import sentences, write

PNG = b"\x89PNG"
QUICK = ["--hidden", 32, "--epochs", 10, "--lr", 0.01, "--dropout", 0, "--batch-size", 8, "--no-keep-best"]


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    data = write(folder / "train.conllu", sentences(), corpora.conllu)
    assert run("tagger", "train", data, "-o", folder / "model", *QUICK) == 0
    return folder / "model"


def test_train_leaves_its_reports_and_does_not_repeat_itself(model, capsys):
    for name in ("curves.png", "confusion.png", "balance.png"):
        assert (model / name).read_bytes().startswith(PNG)
    assert run("tagger", "train", model.parent / "train.conllu", "-o", model, *QUICK) == 0
    out, err = capsys.readouterr()
    assert "training: 72 sentences" in err and "in each of 6 tags" in err and "already finished" in err
    assert "sentence accuracy" in out and "unknown-word accuracy" in out


def test_evaluate_gives_json_and_the_mistakes(model, tmp_path, capsys):
    (tmp_path / "a.txt").write_text("the/DET fish/VERB duck/VERB Mona/PROPN ./PUNCT\n")
    assert (
        run("tagger", "evaluate", model, tmp_path / "a.txt", "--json", "--mistakes", tmp_path / "m.txt") == 0
    )
    assert json.loads(capsys.readouterr().out)["accuracy"] == 0.8
    assert " ".join((tmp_path / "m.txt").read_text().split()).startswith(
        "line 1 VERB taken for NOUN the [fish]"
    )


def test_evaluate_refuses_a_file_with_other_tags(model, tmp_path, capsys):
    (tmp_path / "a.txt").write_text("Mona\tB-NP\nfish\tB-VP\n")
    assert run("tagger", "evaluate", model, tmp_path / "a.txt") == 1
    assert "has few or no tags like the tagger's" in capsys.readouterr().err


def test_raw_text_becomes_conllu(model, capsys):
    assert run("tagger", "predict", model, "Mona duck the fish. I can't.", "a/B c/D") == 0
    first, second, third = conllu.parse(capsys.readouterr().out)
    assert [word["upos"] for word in first] == ["PROPN", "VERB", "DET", "NOUN", "PUNCT"]
    assert [word["form"] for word in second] == ["I", "can't", "ca", "n't", "."]
    assert third.metadata["text"] == "a/B c/D"


def test_predict_changes_only_the_predicted_column(model, tmp_path):
    rows = [corpora.conllu(n, *row) for n, row in enumerate(sentences(1)[0], start=1)]
    rest = "\t_" * 8
    right = "\n".join(["# a comment", f"1-2\tboth{rest}", *rows[:2], f"2.1\tgap{rest}", *rows[2:], ""])
    (tmp_path / "in.conllu").write_text(right.replace("\tVERB\t", "\tX\t").replace("\tPUNCT\t", "\t_\t"))
    assert run("tagger", "predict", model, "-i", tmp_path / "in.conllu", "-o", tmp_path / "out.conllu") == 0
    assert (tmp_path / "out.conllu").read_text() == right


def test_roles_from_training_to_raw_text(tmp_path, capsys):
    data = write(tmp_path / "up.conllu", sentences(), corpora.propositions)
    assert run("roles", "train", data, "-o", tmp_path / "model", *QUICK) == 0
    assert "labelled F1" in capsys.readouterr().out
    assert run("roles", "evaluate", tmp_path / "model", data, "--json") == 0
    assert json.loads(capsys.readouterr().out)["f1"] > 0.9
    assert run("roles", "predict", tmp_path / "model", "Mona duck the fish.") == 0
    out = capsys.readouterr().out
    assert len(conllu.parse(out)[0]) == 5
    assert [line.split("\t")[11] for line in out.splitlines()[2:7]] == ["ARG0", "V", "_", "ARG1", "_"]
    assert run("tagger", "predict", tmp_path / "model", "Hello.") == 1


def test_help_does_not_import_torch():
    code = "import sys, minnlp.cli.tagger, minnlp.cli.roles; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("command", "line"), [("tagger", corpora.conllu), ("roles", corpora.propositions)])
def test_the_options_of_t5_and_the_device_reach_each_action(tmp_path, capsys, command, line):
    data, model = write(tmp_path / "a.conllu", sentences(5), line), tmp_path / "model"
    options = ["--preset", "t5", "--model", corpora.write_t5(tmp_path / "t5"), "--freeze", "--max-steps", 1]
    actions = [["train", data, "-o", model, *options], ["evaluate", model, data], ["predict", model, "Hi."]]
    for action in actions:
        assert run(command, *action, "--device", "cuda:99") == 2
        assert "'cuda:99' is not available" in capsys.readouterr().err
        assert run(command, *action, "--device", "cpu") == 0
    assert json.loads((model / f"{command}.json").read_bytes())["settings"]["freeze"]
