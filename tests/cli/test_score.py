import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU, CHRF

from minnlp.cli.main import main
from minnlp.cli.score import format_scores

REFERENCES = [f"Șeful a plecat la ora {hour}, cu „trenul” de seară." for hour in range(12)]
SECOND = [f"Directorul a pornit la ora {hour} cu trenul." for hour in range(12)]
HYPOTHESES = [f"șeful a pornit la ora {hour}, cu „trenul” de noapte." for hour in range(12)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {"hyp": HYPOTHESES, "ref": REFERENCES, "second": SECOND, "short": SECOND[:5], "empty": []}
    for name, lines in {**contents, "gaps": [*SECOND[:6], "", *SECOND[7:]], "blank": ["", " "]}.items():
        Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@pytest.fixture
def score(capsys):
    def score(arguments, status=0):
        assert main(["score", *arguments.split()]) == status
        return capsys.readouterr()

    return score


def test_report_is_the_one_that_translate_prints(score):
    out, err = score("hyp ref")
    assert (out, err) == (format_scores(HYPOTHESES, REFERENCES) + "\n", "")
    assert [line.split()[0] for line in out.splitlines()] == ["BLEU", "chrF"]


def test_json_and_options_agree_with_sacrebleu(score):
    report = json.loads(score("hyp ref second --json --lowercase --tokenize intl --smoothing add-k").out)
    peers = {
        "bleu": BLEU(lowercase=True, tokenize="intl", smooth_method="add-k"),
        "chrf": CHRF(lowercase=True),
    }
    for name, peer in peers.items():
        assert report[name] == pytest.approx(
            peer.corpus_score(HYPOTHESES, [REFERENCES, SECOND]).score, abs=1e-9
        )
        assert str(peer.get_signature()).startswith(report[f"{name}_details"]["signature"] + "|version")
    assert list(json.loads(score("hyp ref --json --metric chrF").out)) == ["chrf", "chrf_details"]


def test_a_file_from_windows_scores_the_same(score):
    Path("windows").write_bytes(("\ufeff" + "\r\n".join(HYPOTHESES) + "\r\n\r\n").encode())
    assert score("windows ref") == score("hyp ref")


def test_compare(score):
    report = json.loads(score("hyp ref --compare second --resamples 99 --json").out)
    baseline = json.loads(score("second ref --json").out)
    for name in ("bleu", "chrf"):
        comparison = report[f"{name}_comparison"]
        assert (comparison["baseline"], comparison["p_value"]) == (baseline[name], 0.01)
        assert comparison["difference"] == report[name] - baseline[name] > 0
    assert score("hyp ref --compare hyp --resamples 9").out.count("p = 1 (not significant") == 2


def test_an_empty_line_is_a_missing_reference(score):
    out, err = score("hyp ref gaps")
    assert (out.count("nrefs:var"), err) == (2, "")
    (warning,) = score("hyp gaps").err.splitlines()
    assert warning.startswith("minnlp: warning: line 7: there is no reference")


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize(("arguments", "name"), [("- ref <&-", "input"), ("hyp ref >&-", "output")])
def test_a_closed_stream_is_one_line(monkeypatch, arguments, name):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    done = subprocess.run(
        f"'{sys.executable}' -m minnlp score {arguments}", shell=True, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"minnlp: error: standard {name}: is closed")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("hyp ref short", 1, "hyp has 12, ref has 12, short has 5"),
        ("hyp ref --compare short", 1, "short has 5"),
        ("empty ref", 1, "empty has 0, ref has 12"),
        ("empty empty", 1, "empty: nothing to score"),
        ("blank blank", 1, "blank: nothing to score"),
        ("hyp missing", 1, "missing: "),
        ("- -", 2, "only one file"),
        ("hyp ref --smoothing-value 2", 2, "takes no value"),
    ],
)
def test_faults_are_one_line_and_no_score(score, arguments, status, message):
    out, err = score(arguments, status)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_standard_input_and_no_torch(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    command = [sys.executable, "-X", "importtime", "-m", "minnlp", "score", "-", "ref"]
    done = subprocess.run(command, input=Path("ref").read_bytes(), capture_output=True, check=True)
    assert done.stdout.startswith(b"BLEU 100.00")
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert b"numpy" in imported
    assert not imported & {b"torch", b"sacrebleu"}


def test_memory_does_not_grow_with_the_file(score):
    def peak(lines):
        Path("long").write_text("".join(f"word{n} " * 8 + "\n" for n in range(1000, 1000 + lines)), "utf-8")
        tracemalloc.start()
        try:
            score("long long")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(8000) < 1.15 * peak(800)
