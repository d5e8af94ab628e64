import runpy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minnlp import bleu
from minnlp.metrics import naive

words = st.sampled_from("aab")
pairs = st.tuples(
    st.lists(words, max_size=12), st.lists(st.lists(words, min_size=1, max_size=12), min_size=1, max_size=3)
)


@given(st.lists(pairs, min_size=1, max_size=5), st.integers(1, 4))
def test_the_definition_equals_the_real_bleu(corpus, order):
    hypotheses, references = map(list, zip(*corpus, strict=True))
    joined = [list(map(" ".join, group)) for group in references]
    real = bleu(map(" ".join, hypotheses), joined, tokenize="none", smoothing="none", max_order=order)
    assert naive.bleu(hypotheses, references, order) == pytest.approx(real.score, abs=1e-9)


@given(pairs, st.integers(1, 4))
def test_smoothing_equals_the_real_add_k(pair, order):
    hypothesis, references = pair
    settings = {"tokenize": "none", "smoothing": "add-k", "max_order": order}
    real = bleu([" ".join(hypothesis)], [list(map(" ".join, references))], **settings)
    assert naive.smoothed_bleu(hypothesis, references, order) == pytest.approx(real.score, abs=1e-9)


def test_it_runs_alone(capsys):
    runpy.run_path(naive.__file__, run_name="__main__")
    assert capsys.readouterr().out == f"BLEU {100 * (5 / 6 * 5 / 5 * 3 / 4 * 1 / 3) ** 0.25:.2f}\n"
