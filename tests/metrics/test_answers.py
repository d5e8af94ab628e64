import pytest
from rouge_score.rouge_scorer import RougeScorer

from minnlp.metrics.answers import ROUGES, exact_match, rouge


def test_english_is_scored_as_in_papers():
    output, reference = "Two cats' owners were running, in 2019!", "The cat's owner runs_in 2019."
    expected = RougeScorer(ROUGES, use_stemmer=True).score(reference, output)
    halves = {name: 50 * score.fmeasure for name, score in expected.items()}
    assert rouge([output, ""], [reference, "a"]) == pytest.approx(halves)


@pytest.mark.parametrize(
    ("output", "reference"), [("Ο σκύλος", "ο γάτος"), ("你好", "你们"), ("mały kot", "mały kąt")]
)
def test_other_scripts_count(output, reference):
    assert rouge([output], [reference]) == {"rouge1": 50, "rouge2": 0, "rougeL": 50}


def test_an_exact_match_may_differ_only_in_the_spaces_at_its_ends():
    assert exact_match(["Paris\n", "paris", "a  b", "{}"], ["Paris", "Paris", "a b", "{}"]) == 50
