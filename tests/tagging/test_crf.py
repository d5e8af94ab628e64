"""The CRF against its definition: every path, scored one by one."""

from itertools import pairwise, product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.tagging import naive_crf
from minnlp.tagging.crf import Chain, log_likelihood, log_partition, viterbi


@st.composite
def problems(draw):
    """Ragged batches with noise in the padding, and chains that may forbid anything but staying on tag 0."""
    torch.manual_seed(draw(st.integers(0, 10**6)))
    lengths = torch.tensor(draw(st.lists(st.integers(1, 4), min_size=1, max_size=3)))
    tags, scale = draw(st.integers(1, 4)), draw(st.sampled_from([1, 30]))
    table = torch.randn(tags + 1, tags + 1, dtype=torch.float64) * scale
    forbidden = torch.rand(table.shape) < draw(st.sampled_from([0, 0.5]))
    forbidden[:2, :2] = False
    table[forbidden] = -torch.inf
    emissions = torch.randn(len(lengths), int(lengths.max()), tags, dtype=torch.float64) * scale
    return emissions.requires_grad_(), lengths, Chain(table[0, 1:], table[1:, 1:], table[1:, 0])


def every_path(emissions, chain):
    return {
        path: chain.start[path[0]]
        + emissions[range(len(path)), path].sum()
        + sum(chain.transitions[step] for step in pairwise(path))
        + chain.end[path[-1]]
        for path in product(range(emissions.shape[1]), repeat=len(emissions))
    }


@settings(max_examples=40)
@given(problems())
def test_likelihood_and_its_gradient_equal_brute_force(problem):
    emissions, lengths, chain = problem
    tags = torch.randint(emissions.shape[2], emissions.shape[:2])
    expected = []
    for row, length in enumerate(lengths):
        scores = every_path(emissions[row, :length], chain)
        allowed = [path for path, score in scores.items() if score.isfinite()]
        path = allowed[torch.randint(len(allowed), ())]
        tags[row, :length] = torch.tensor(path)
        expected.append(scores[path] - torch.stack(list(scores.values())).logsumexp(0))
    found = log_likelihood(emissions, tags, lengths, chain)
    torch.testing.assert_close(found, torch.stack(expected))
    torch.testing.assert_close(*(torch.autograd.grad(sum(x), emissions) for x in (found, expected)))


@settings(max_examples=40)
@given(problems())
def test_viterbi_finds_the_best_of_all_paths(problem):
    emissions, lengths, chain = problem
    for row, path in enumerate(viterbi(emissions, lengths, chain).tolist()):
        scores = every_path(emissions[row, : lengths[row]].detach(), chain)
        assert tuple(path[: lengths[row]]) == max(scores, key=scores.get)


def test_a_long_sentence_does_not_overflow():
    chain = Chain(torch.zeros(2), torch.zeros(2, 2), torch.zeros(2))
    found = log_partition(torch.full((1, 2000, 2), 500.0), torch.tensor([2000]), chain)
    assert found.item() == pytest.approx(2000 * (500 + 0.693147))


@settings(max_examples=40)
@given(problems())
def test_the_batched_crf_equals_the_naive_one(problem):
    emissions, lengths, chain = problem
    paths = viterbi(emissions, lengths, chain)
    found = log_likelihood(emissions, paths, lengths, chain)
    for row, length in enumerate(lengths):
        sentence = emissions[row, :length]
        path = naive_crf.viterbi(sentence, *chain)
        assert paths[row, :length].tolist() == path
        torch.testing.assert_close(found[row], -naive_crf.crf_loss(path, sentence, *chain))
