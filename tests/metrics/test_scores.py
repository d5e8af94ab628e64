"""Known values, and the mistakes that callers make."""

import csv
import warnings

import pytest

from minnlp import MinnlpError, MinnlpWarning, bleu, chrf, sentence_bleu
from minnlp.errors import UsageError

both_metrics = pytest.mark.parametrize("metric", [bleu, chrf])


@both_metrics
@pytest.mark.parametrize("references", [["a"], [["a", "b"]], ["a", "b", "c"], []])
def test_references_of_the_wrong_shape_give_both_counts(metric, references):
    with pytest.raises(MinnlpError, match=rf"hypotheses \(2\) and of references \({len(references)}\)"):
        metric(["a", "b"], references)


@both_metrics
@pytest.mark.parametrize(
    ("hypotheses", "references", "message"),
    [
        ([], [], "nothing to score"),
        ("ab", ["a", "b"], "are lists"),
        (["a", "b"], "ab", "are lists"),
        (["a", "b"], ["a", []], "line 2: no reference"),
        (["a", "b"], ["a", None], "line 2: found NoneType"),
        (["a"], [{"ro": "a"}], "line 1: found dict"),
        ([["a", "b"]], ["a b"], "line 1: found list"),
        (["a"], [["a"] * 257], "over 256 references"),
    ],
)
def test_bad_arguments(metric, hypotheses, references, message):
    with pytest.raises(MinnlpError, match=message):
        metric(hypotheses, references)


def test_sentence_bleu_refuses_a_list():
    with pytest.raises(MinnlpError, match="call bleu for a list"):
        sentence_bleu(["a"], ["a"])


@pytest.mark.parametrize(
    ("metric", "settings"),
    [
        (bleu, {"tokenize": "moses"}),
        (bleu, {"smoothing": "laplace"}),
        (bleu, {"smoothing_value": 1}),
        (bleu, {"smoothing": "floor", "smoothing_value": float("nan")}),
        (bleu, {"max_order": 0}),
        (chrf, {"max_order": 0}),
        (chrf, {"beta": -1}),
    ],
)
def test_bad_settings(metric, settings):
    with pytest.raises(UsageError):
        metric(["a"], ["a"], **settings)


def test_two_words_against_themselves():
    result = bleu(["good day"], ["good day"])
    assert result.score == 0
    assert "BLEU 0.00 (no hypothesis has 3 words" in str(result)
    assert sentence_bleu("good day", "good day").score == pytest.approx(100)


def test_smoothing_needs_one_match():
    assert round(bleu(["a b c d"], ["a x y z"]).score, 2) == 15.97
    assert bleu(["a b c d"], ["a x y z"], smoothing="none").reason == "no 2-gram matches a reference"
    nothing = bleu(["a b c d"], ["w x y z"])
    assert (nothing.score, nothing.reason) == (0, "no word matches a reference")


def test_an_empty_second_reference_is_a_missing_one():
    long = "a b c d e f g h i j"
    result = bleu(["a b c d"], [[long, ""]])
    assert round(result.score, 2) == 22.31 and result.signature.startswith("nrefs:var")
    with pytest.warns(MinnlpWarning, match="line 3: there is no reference"):
        chrf(["a", "b", "c"], ["a", ["b", " "], ""])


def test_text_that_looks_tokenized_is_pointed_out():
    tokenized, plain = ["It is red ."], ["It is red."]
    for lines in (tokenized * 10, tokenized * 100 + plain * 200):
        with pytest.warns(MinnlpWarning, match="line 1 and .* tokenized"):
            bleu(lines, plain * len(lines))
    with warnings.catch_warnings(action="error"):
        bleu(tokenized * 99 + plain * 200, plain * 299)
        bleu(tokenized * 100, tokenized * 100, tokenize="none")
        chrf(tokenized * 100, tokenized * 100)


def test_decomposed_accents_are_scored_with_a_warning():
    with pytest.warns(MinnlpWarning, match="line 2: accented letters"):
        assert chrf(["a", "cafe\u0301"], ["a", "café"]).score < 100


def test_a_line_blank_on_every_side_changes_nothing():
    with warnings.catch_warnings(action="error"):
        assert bleu(["a b c d", ""], ["a b c x", ""]) == bleu(["a b c d"], ["a b c x"])


def test_reports():
    assert str(bleu(["the the the cat sat"], ["the cat sat on the mat"])) == (
        "BLEU 34.98  precisions 80.0 (4/5) 50.0 (2/4) 33.3 (1/3) 25.0 (0/2)  brevity penalty 0.819 (5/6)  "
        "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp"
    )
    assert str(chrf(["a b"], ["ab"])) == "chrF 100.00  nrefs:1|case:mixed|eff:yes|nc:6|nw:0|space:no"


def test_published_wmt17_scores(data):
    folder = data / "wmt17_en_de_systems"

    def lines(name):  # keeps online-A's byte-order mark, as sacreBLEU did for these figures
        return (folder / name).read_text(encoding="utf-8").removesuffix("\n").split("\n")

    systems = list(csv.DictReader(lines("scores.tsv"), delimiter="\t"))
    assert len(systems) == 2
    for system in systems:
        for name, metric in [("bleu", bleu), ("chrf", chrf)]:
            score = metric(lines(system["file"]), lines("reference.de")).score
            assert round(score, 1) == float(system[f"published_{name}"])
            assert round(score, 4) == float(system[f"recomputed_{name}"])
