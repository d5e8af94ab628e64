from itertools import chain, pairwise

from hypothesis import given
from hypothesis import strategies as st

from minnlp.fast.batching import sorted_batches


@given(st.lists(st.integers(1, 30)), st.integers(1, 100), st.integers(0, 20))
def test_batches_are_as_full_as_their_limits_allow(lengths, tokens, most_padding):
    def fits(batch):
        return len(batch) * batch[0] <= tokens and len(batch) * batch[0] - sum(batch) <= most_padding

    batches = list(sorted_batches(lengths, int, tokens, most_padding=most_padding))
    assert list(chain(*batches)) == sorted(lengths, reverse=True)
    assert all(len(batch) == 1 or fits(batch) for batch in batches)
    assert not any(fits([*batch, following[0]]) for batch, following in pairwise(batches))


def test_without_padding_each_input_goes_alone():
    assert list(sorted_batches([2, 3, 2], int, 100, may_pad=False)) == [[3], [2], [2]]
