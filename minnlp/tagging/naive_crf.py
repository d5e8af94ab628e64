"""A linear-chain CRF at its plainest, for one sentence. The batched one in crf.py is tested against it.

`emissions` is [words, tags], `transitions` is [from tag, to tag], and `start` and `end` are [tags].
Run it with `python -m minnlp.tagging.naive_crf`.
"""

import torch
from torch import Tensor


def path_score(path: list[int], emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor) -> Tensor:
    """The sum of every score that the path meets on its way."""
    score = start[path[0]] + emissions[0, path[0]]
    for t in range(1, len(path)):
        score = score + transitions[path[t - 1], path[t]] + emissions[t, path[t]]
    return score + end[path[-1]]


def log_partition(emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor) -> Tensor:
    """log Σ exp(score) over all paths, by the forward algorithm."""
    alpha = start + emissions[0]  # alpha[tag]: the same sum, over the paths so far that end in that tag
    for emission in emissions[1:]:
        alpha = torch.logsumexp(alpha[:, None] + transitions, dim=0) + emission
    return torch.logsumexp(alpha + end, dim=0)


def crf_loss(path: list[int], emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor) -> Tensor:
    """−log p(path), which training minimises."""
    chain = start, transitions, end
    return log_partition(emissions, *chain) - path_score(path, emissions, *chain)


def viterbi(emissions: Tensor, start: Tensor, transitions: Tensor, end: Tensor) -> list[int]:
    """The path with the highest score: the forward algorithm, with max in place of logsumexp."""
    best = start + emissions[0]  # best[tag]: the score of the best path so far that ends in that tag
    backpointers = []  # for each later word and each tag, the tag before it on that path
    for emission in emissions[1:]:
        best, previous = torch.max(best[:, None] + transitions, dim=0)
        best = best + emission
        backpointers.append(previous)
    path = [int(torch.argmax(best + end))]
    for previous in reversed(backpointers):
        path.append(int(previous[path[-1]]))
    return path[::-1]


if __name__ == "__main__":
    tags = ["O", "B-LOC", "I-LOC"]
    emissions = torch.tensor([[3.0, 0.0, 0.0], [1.0, 0.8, 0.0], [0.0, 0.5, 2.0]])  # for "in New York"
    start, transitions, end = torch.zeros(3), torch.zeros(3, 3), torch.zeros(3)
    start[2] = transitions[0, 2] = -10  # a span cannot begin with I-LOC
    chain = start, transitions, end
    for name, path in (
        ("word by word", emissions.argmax(1).tolist()),
        ("Viterbi", viterbi(emissions, *chain)),
    ):
        probability = torch.exp(-crf_loss(path, emissions, *chain))
        print(f"{name}: {' '.join(tags[tag] for tag in path)}, with probability {probability:.2f}")
