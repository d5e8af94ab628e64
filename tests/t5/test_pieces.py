import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from minnlp.t5.config import END, UNKNOWN
from minnlp.t5.pieces import CONTEXT, NO_SPAN, WINDOW, Pieces, split_words, windows_of
from minnlp.t5.tokenizer import Tokenizer
from tests.t5.folders import write_tokenizer


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return Tokenizer(write_tokenizer(tmp_path_factory.mktemp("tokenizer")))


@settings(max_examples=30)
@given(words=st.lists(st.text("cat γ,▁\u0301\u200b", max_size=4) | st.just("</s>")))
def test_every_word_has_pieces_of_its_own_whatever_its_neighbours(tokenizer, words):
    pieces = split_words(tokenizer, words)
    assert pieces.spans == len(words) and (pieces.ids[-1], pieces.span_ids[-1]) == (END, NO_SPAN)
    for number, word in enumerate(words):
        alone = split_words(tokenizer, [word]).ids[:-1].tolist()
        assert alone and pieces.ids[pieces.span_ids == number].tolist() == alone


def test_words_are_cut_as_in_running_text(tokenizer):
    words = ["A", "dog", ",", "it", "'s", "a", "cat", "!"]
    assert split_words(tokenizer, words).ids.tolist() == tokenizer.encode("A dog, it's a cat!")
    assert split_words(tokenizer, ["\u200b", ""]).ids.tolist() == [UNKNOWN, UNKNOWN, END]


@given(st.lists(st.integers(1, 4 * WINDOW), min_size=1, max_size=3))
@example([WINDOW, WINDOW + 1, 2 * (WINDOW - 2 * CONTEXT - 1) + 1])
def test_windows_count_every_piece_once_and_with_context(lengths):
    batch = [Pieces(np.append(np.arange(10, 9 + length), END), np.arange(length)) for length in lengths]
    windows = windows_of(batch)
    ids, span_ids = map(np.concatenate, zip(*windows, strict=True))
    assert span_ids[span_ids != NO_SPAN].tolist() == list(range(sum(lengths)))
    assert ids[span_ids != NO_SPAN].tolist() == [id for pieces in batch for id in pieces.ids]
    for window in windows:
        assert len(window.ids) <= WINDOW and window.ids[-1] == END
        assert window.ids[0] in (10, END) or (window.span_ids[:CONTEXT] == NO_SPAN).all()
