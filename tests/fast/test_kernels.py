from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.fast import kernels, linear
from minnlp.fast.engine import Engine
from minnlp.fast.head import FastHead
from minnlp.fast.shortlist import Int8Shortlist
from minnlp.testing.models import TINY, random_model
from minnlp.testing.searches import best_ids, decode
from minnlp.testing.strategies import seeds


def emulated_product(weight, scales):
    """What the int8 kernel computes. float64 holds these sums exactly."""
    assert weight.dtype == torch.int8
    return lambda x: (x.double() @ weight.double().T).float() * scales


@pytest.fixture(params=["emulated", "native"] if kernels.has_int8() else ["emulated"])
def integer_product(request, monkeypatch):
    if request.param == "emulated":
        monkeypatch.setattr(kernels, "integer_product", emulated_product)
        monkeypatch.setattr(kernels, "weight_levels", lambda: 127)
        monkeypatch.setattr(kernels, "has_int8", lambda: True)


@given(
    seeds,
    st.sampled_from([linear.unpacked, linear.packed, linear.exact, linear.sparse]),
    st.sampled_from([1e-7, 1, 1e6]),
    st.booleans(),
    st.floats(-1, 5),
)
def test_exact_products_are_as_good_as_float32(seed, prepare, size, short_weights, threshold):
    torch.manual_seed(seed)
    weight = torch.randn(40, 72) * size
    weight = weight.bfloat16().float() if short_weights else weight
    x = (torch.randn(3, 5, 72) - threshold).relu()
    expected = (x.double() @ weight.double().T).float()
    torch.testing.assert_close(prepare(weight)(x), expected, atol=2e-5 * size, rtol=1e-6)


@pytest.mark.usefixtures("integer_product")
@settings(max_examples=60)
@given(seeds, st.integers(200, 1500), st.booleans())
def test_the_shortlist_finds_winners_that_int8_cannot_tell_from_their_rivals(seed, vocabulary, well_guessed):
    torch.manual_seed(seed)
    sizes = torch.randn(32).mul(0.7).exp()
    weight, hidden = torch.randn(vocabulary, 32) * torch.rand(vocabulary, 1), torch.randn(16, 32) * sizes
    weight, hidden = weight + torch.randn(32), hidden + sizes  # neither is centred
    winners = weight[(hidden @ weight.T).argmax(1)]
    rivals = winners.repeat(12, 1) + 3e-3 * torch.randn(16 * 12, 32)  # they differ by less than int8 sees
    weight = torch.cat([weight, rivals])
    logits = hidden.double() @ weight.double().T
    with patch("minnlp.fast.shortlist.LONGEST_SHORTLIST", len(weight)):  # so that it never gives up
        found = Int8Shortlist(weight, hidden if well_guessed else torch.randn(9, 32)).best(hidden)
    torch.testing.assert_close(logits[torch.arange(16), found], logits.amax(1), atol=2e-5, rtol=0)


@pytest.mark.usefixtures("integer_product")
def test_the_shortlist_gives_up_where_its_bound_is_no_help():
    shortlist = Int8Shortlist(torch.ones(3000, 8), torch.ones(1, 8))
    assert shortlist.best(torch.randn(2, 8)) is None
    assert shortlist.best(torch.full((2, 8), torch.nan)) is None


@settings(max_examples=30)
@given(seeds, st.sampled_from([100, 4096, 5000]), st.integers(1, 9), st.sampled_from([1, 200]))
def test_the_search_by_blocks_equals_topk(seed, vocabulary, k, rows):
    torch.manual_seed(seed)
    weight, hidden = torch.randn(vocabulary, 8), torch.randn(rows, 8)
    found = FastHead(weight, linear.unpacked(weight)).likeliest(hidden, k)
    expected = (hidden @ weight.T).log_softmax(-1)
    torch.testing.assert_close(found[0], expected.topk(k).values, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(expected.gather(1, found[1]), found[0], atol=1e-5, rtol=1e-5)


@pytest.mark.usefixtures("integer_product")
def test_greedy_decoding_with_the_shortlist_gives_the_plain_ids(monkeypatch):
    model, sources = random_model(replace(TINY, vocab_size=700)), [[3 + n, 9, 12 * n, 1] for n in range(40)]
    best, answers = Int8Shortlist.best, []
    monkeypatch.setattr(Int8Shortlist, "best", lambda *args: answers.append(best(*args)) or answers[-1])
    found = decode(model, sources, Engine(model, private=True).run, scores=False, max_new_tokens=50)
    assert best_ids(found) == best_ids(decode(model, sources, max_new_tokens=50))
    assert sum(answer is not None for answer in answers) >= 20


@pytest.mark.usefixtures("integer_product")
@pytest.mark.parametrize(("vocabulary", "k"), [(5, 8), (300, 1), (5000, 4)])
def test_the_lossy_head_finds_the_likeliest_tokens_and_nearly_their_probabilities(vocabulary, k):
    torch.manual_seed(0)
    weight, hidden = torch.randn(vocabulary, 32) + 1, torch.randn(20, 32) + 1
    head = FastHead(weight, logits=None, is_lossy=True)
    head.shortlist = Int8Shortlist(weight, hidden)
    log_probabilities, tokens = head.likeliest(hidden, k)
    expected = (hidden @ weight.T).log_softmax(-1).topk(min(k, vocabulary))
    assert torch.equal(tokens, expected.indices)
    torch.testing.assert_close(log_probabilities, expected.values, atol=0.03, rtol=0)


@pytest.mark.usefixtures("integer_product")
def test_the_lossy_integer_product_is_close():
    torch.manual_seed(0)
    weight, x = torch.randn(40, 72), torch.randn(3, 5, 72)
    assert 1e-4 < (linear.int8(weight)(x) - x @ weight.T).norm() / (x @ weight.T).norm() < 0.02
