"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from minnlp.course.checker.case import Case, check, demand
from minnlp.course.checker.tensors import differentiable, gradients, ids, randomised, tensor, tracked
from minnlp.errors import MinnlpError
from minnlp.metrics import spans
from minnlp.tagging import naive, naive_crf

SCORES = ["emissions", "start", "transitions", "end"]


def lattice(case: Case, words: int) -> list[Tensor]:
    """The four SCORES of a sentence."""
    tags = case.turn(2, 3, 3)
    return [tensor(case, words, tags), tensor(case, tags), tensor(case, tags, tags), tensor(case, tags)]


def path_in(case: Case, scores: list[Tensor]) -> list[int]:
    words, tags = scores[0].shape
    return case.integers(words, 0, tags - 1)


def with_gradients(
    case: Case, function: Callable[..., Tensor], scores: list[Tensor], *path: object
) -> object:
    scores = [tracked(each) for each in scores]
    result = case.call_pure(function, *path, *scores)
    return {"returned": result, "gradient": gradients(result, dict(zip(SCORES, scores, strict=True)))}


def best_path(case: Case, emissions: Tensor, *chain: Tensor) -> object:
    emissions = emissions.double().apply_(lambda score: score + case.random() / 100)  # so no two paths tie
    return case.call_pure(naive_crf.viterbi, emissions, *(2 * scores.double() for scores in chain))


def tag_scores(case: Case, lengths: list[int]) -> object:
    model = randomised(case, naive.NaiveTagger(words=5, tags=3, embedding=4, hidden=2))
    scores = case.call_pure(model.forward, ids(case, 0, 4, len(lengths), max(lengths)), torch.tensor(lengths))
    differentiable(scores, dict(model.named_parameters()))
    return {"shape": list(scores.shape), "words": [row[:n] for row, n in zip(scores, lengths, strict=False)]}


@check("NaiveTagger.forward", weight=2)
def whole_rows(case: Case) -> object:
    """The embedding, the LSTM and the output layer give each word's scores, and all get a gradient."""
    return tag_scores(case, [case.size(3)] * case.turn(1, 2))


@check("NaiveTagger.forward")
def padded_rows(case: Case) -> object:
    """The LSTM never reads the padding, and the rows may come in any order. The result shows only words."""
    return tag_scores(case, case.turn([case.size(3), 2], [1, case.size(3), 2]))


@check("path_score", weight=3)
def one_path(case: Case) -> object:
    """The score adds the start, the emissions, the transitions and the end."""
    scores = lattice(case, case.turn(3, case.size(4), 2, 1))
    return case.call_pure(naive_crf.path_score, path_in(case, scores), *scores)


@check("path_score")
def score_gradients(case: Case) -> object:
    """The gradient at each of the scores is how often the path uses it."""
    scores = lattice(case, case.size(2))
    return with_gradients(case, naive_crf.path_score, scores, path_in(case, scores))


@check("log_partition", weight=3)
def all_paths(case: Case) -> object:
    """The result is the log of the sum of exp(score) over every path."""
    return case.call_pure(
        naive_crf.log_partition, *lattice(case, case.turn(2, case.size(3), case.size(3), 1))
    )


@check("log_partition")
def partition_gradients(case: Case) -> object:
    """The gradient at each of the scores is its expected number of uses."""
    return with_gradients(case, naive_crf.log_partition, lattice(case, case.size(2)))


@check("log_partition")
def huge_and_forbidden(case: Case) -> object:
    """Large scores do not overflow, and a transition of -inf is simply never taken."""
    emissions, start, transitions, end = lattice(case, case.size(2))
    transitions[0, 1] = -torch.inf
    return case.call_pure(naive_crf.log_partition, emissions + case.turn(0, 800), start, transitions, end)


@check("crf_loss")
def partition_less_score(case: Case) -> object:
    """The result is minus the path's log-probability, and both its terms keep their gradient."""
    terms: dict[str, Tensor] = {}

    def watched(name: str) -> Callable[..., Tensor]:
        function = getattr(naive_crf, name)

        def watching(*positional: Any, **named: Any) -> Tensor:
            terms[name] = function(*positional, **named)
            return terms[name]

        return watching

    scores = [tracked(each) for each in lattice(case, case.size(2))]
    stubs: dict[str, Any] = {name: watched(name) for name in ("path_score", "log_partition")}
    with patch.multiple(naive_crf, **stubs):
        result = case.call_pure(naive_crf.crf_loss, path_in(case, scores), *scores)
    followed = {name: term for name, term in terms.items() if term.requires_grad}
    return differentiable(result, dict(zip(SCORES, scores, strict=True)) | followed)


@check("viterbi", weight=2)
def following_backpointers(case: Case) -> object:
    """The path has the highest score of all, which the best tag at each word need not give."""
    emissions, start, transitions, end = lattice(case, case.size(3) + case.turn(0, 0, 4))
    return best_path(case, emissions, 0 * start, transitions, 0 * end)


@check("viterbi")
def start_and_end(case: Case) -> object:
    """The start and end scores count too, and a sentence may have a single word."""
    emissions, start, transitions, end = lattice(case, case.turn(2, case.size(3), 1, 3))
    if case.turn(True, False):  # so that it overrules its word
        start = -4 * emissions[0]
    else:
        end = -4 * emissions[-1]
    return best_path(case, emissions, start, transitions, end)


@check("spans_of", weight=6)
def well_formed(case: Case) -> object:
    """B- starts a span and I- continues it; two spans of one type may touch."""
    kind, other = case.sample(["NP", "VP", "ADJP"], 2)
    pieces = [["O"], [f"B-{kind}", f"I-{kind}", f"B-{kind}"], [f"B-{other}"] + [f"I-{other}"] * case.size(1)]
    return case.call(spans.spans_of, [tag for piece in case.sample(pieces, 3) for tag in piece])


@check("spans_of", weight=3)
def ill_formed(case: Case) -> object:
    """An I- that continues nothing starts a span."""
    tags = case.choices(["O", "B-NP", "I-NP", "I-VP"], k=case.size(1))
    pair = case.turn(["B-NP", "I-VP"], ["B-NP", "O", "I-NP"], ["I-VP", "I-VP"])
    return case.call(spans.spans_of, case.turn(tags + pair, pair + tags))


@check("spans_of", weight=2)
def marked_ends(case: Case) -> object:
    """E- and L- continue a span and close it; S- and U- are spans of one word."""
    last, lone = case.turn("ES", "LU")
    pieces = [["B", last, "I"], ["B", lone, "I"], ["B", *"I" * case.size(1), last]]
    return case.call(spans.spans_of, [f"{mark}-NP" for piece in case.sample(pieces, 3) for mark in piece])


@check("spans_of")
def other_tags(case: Case) -> object:
    """A tag that marks no span, such as a part of speech, raises a MinnlpError that names it."""
    tag = case.turn("NOUN", "B-NP", "IN", "S-VP", "X-NP")
    try:
        return case.call(spans.spans_of, [*["O"] * case.randint(0, 9), tag])
    except MinnlpError as error:
        demand(tag in str(error), "the error's message should name the tag")
        return "a MinnlpError"
