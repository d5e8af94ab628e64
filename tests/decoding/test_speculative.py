import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.decoding import speculative
from minnlp.fast.single_decoder import SingleDecoder
from minnlp.testing.models import random_model
from minnlp.testing.searches import best_ids, decode
from minnlp.testing.strategies import batches, seeds

MODES = [
    {},
    {"sample": True, "seed": 1},
    {"no_repeat_ngram": 2},
    {"min_new_tokens": 9, "repetition_penalty": 1.3},
]


def test_a_draft_is_what_follows_the_longest_match():
    source = [5, 6, 7, 8, 4, 6, 7, 9, 10, 11, 12, 13, 14]
    assert speculative.draft([3, 6, 7], source) == [8, 4, 6]
    assert speculative.draft([4, 6, 7], source) == [9, 10, 11, 12, 13]
    assert speculative.draft([3, 7], source) == speculative.draft([], source) == []


@settings(max_examples=40)
@given(seeds, batches(most=1), st.sampled_from(MODES), st.integers(0, 5))
def test_no_guess_changes_the_output(seed, sources, mode, right_tokens):
    model = random_model(seed=seed)
    [plain] = decode(model, sources, **mode)
    answer, decoder, steps = list(plain.finished[0].ids), SingleDecoder(model, 2**30, 1), []

    def guess(ids, _):
        steps.append(ids)
        return [*answer[len(ids) : len(ids) + right_tokens], 7, 7]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(speculative, "draft", guess)
        [found] = decode(model, sources, lambda searches: speculative.run(decoder, searches[0]), **mode)
    assert best_ids([found]) == [answer]
    assert found.finished[0].log_probability == pytest.approx(plain.finished[0].log_probability, abs=1e-4)
    assert len(steps) <= -(-len(answer) // (right_tokens + 1))
