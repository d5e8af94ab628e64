import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

from minnlp.t5 import naive_tokenizer as naive
from minnlp.t5.hub import find_model
from minnlp.t5.tokenizer import Tokenizer

TEXT = """Unfortunately, the Donaudampfschifffahrtsgesellschaft re-tokenized 1,234.56 naïve  words
(învățământul, n'est-ce pas?) at https://example.org/a_b, and a 猫 watched."""


@pytest.fixture(scope="module")
def reference():
    return SentencePieceProcessor(model_file=str(find_model("t5-small") / "spiece.model"))


@pytest.fixture(scope="module")
def vocabulary(reference):
    return {reference.id_to_piece(id): reference.get_score(id) for id in range(3, len(reference))}


def test_it_cuts_a_text_as_sentencepiece_and_the_real_tokenizer_do(reference, vocabulary):
    pieces = naive.tokenize(TEXT, vocabulary)
    assert pieces == reference.encode(TEXT, out_type=str)
    assert reference.piece_to_id(pieces) == Tokenizer(find_model("t5-small")).encode(TEXT)[:-1]


@given(ids=st.lists(st.integers(3, 31_999), min_size=1, max_size=6))
def test_it_equals_sentencepiece_on_pieces_run_together(reference, vocabulary, ids):
    text = "".join(reference.id_to_piece(ids)).replace(naive.WORD_START, " ")
    # Sorted, because the same pieces in another order tie.
    assert sorted(naive.tokenize(text, vocabulary)) == sorted(reference.encode(text, out_type=str))


@given(st.text("abc", max_size=6), st.dictionaries(st.text("ab", min_size=1, max_size=3), st.floats(-9, 0)))
def test_the_dynamic_programs_equal_a_search_of_every_segmentation(word, vocabulary):
    cuts = naive.segmentations(word, vocabulary)
    scores = [naive.log_probability(pieces, vocabulary) for pieces in cuts]
    assert scores[cuts.index(naive.best_segmentation(word, vocabulary))] == pytest.approx(max(scores))
    assert naive.log_marginal(word, vocabulary) == pytest.approx(np.logaddexp.reduce(scores))
    assert naive.longest_first(word, vocabulary) == max(cuts)


def test_it_runs_alone(capsys):
    runpy.run_path(naive.__file__, run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "longest_first: ▁unl ock, log-probability -13",
        "best_segmentation: ▁un lock, log-probability -7",
    ]
