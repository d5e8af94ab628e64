"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from typing import Any

import torch
from torch import Tensor

from minnlp.course.checker.case import Case, check, demand
from minnlp.course.checker.tensors import tensor
from minnlp.decoding import constraints, naive
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.model_interface import Head
from minnlp.decoding.search import Hypothesis, Options
from minnlp.decoding.settings import Settings

START = 0
NO_TIES = [-0.3, -0.9, -1.1, -1.25, -1.45, -9.0]  # live scores, on both sides of each rule for stopping


def end_of(case: Case) -> int:
    """Ordinary tokens run from 2 to 9."""
    return case.turn(1, 10, 11, 10, 12)


class TableModel:
    """A stub model. `table[position, last token]` holds the next token's logits."""

    def __init__(self, case: Case, limit: int) -> None:
        self.source, self.limit = torch.tensor(case.integers(2, 2, 4)), limit
        self.start, self.end = case.turn((0, 1), (0, 4), (3, 0))
        rows = [case.sample(range(-20, 21), 5) for _ in range(5 * limit)]  # no two logits of a row are equal
        self.table = torch.tensor(rows).view(limit, 5, 5) / 10
        self.steps = 0

    def __call__(self, source_ids: Tensor, decoder_ids: Tensor) -> Tensor:
        demand(
            source_ids.dim() == decoder_ids.dim() == 2
            and source_ids[0].equal(self.source)
            and (decoder_ids[:, 0] == self.start).all(),
            "the model takes the source [1, source], and the start token with all output [1, target]",
        )
        demand(decoder_ids.shape[1] <= self.limit, "the model was run on an output that is at the limit")
        self.steps = max(self.steps, decoder_ids.shape[1])
        return self.table[torch.arange(decoder_ids.shape[1]), decoder_ids]

    def search(self, case: Case, beams: int) -> list[int]:
        case.given(start=self.start, end=self.end, limit=self.limit, table=self.table)
        self.steps = 0
        return naive.beam_search(self, self.source, self.start, self.end, self.limit, beams)


def new_search(case: Case, limit: int = 20, **settings: Any) -> BeamSearch:
    case.given(**settings, limit=limit, end=(end := end_of(case)))
    return BeamSearch([5, end], Settings(max_new_tokens=limit, **settings), end)


def hypothesis(case: Case, length: int, log_probability: float, ended: bool = False) -> Hypothesis:
    ids = case.integers(length, 2, 9)
    return Hypothesis((*ids[:-1], end_of(case) if ended else ids[-1]), round(log_probability, 2))


def put_on_record(search: BeamSearch, hypotheses: list[Hypothesis]) -> None:
    """Your code may ask about more hypotheses than the solution does, so get those answers recorded too."""
    for each in hypotheses + search.finished:
        search.score(each)


def fill_pool(case: Case, search: BeamSearch, scores: list[float]) -> None:
    """Finished hypotheses of two tokens, with these scores."""
    divisor = 2**search.settings.length_penalty
    search.finished = [
        hypothesis(case, 2, score * divisor, ended=True) for score in sorted(scores, reverse=True)
    ]
    case.given(finished=search.finished)


def next_tokens(case: Case, search: BeamSearch, ending_ranks: list[int]) -> tuple[list[Any], list[float]]:
    """Fill the beam, and return its options with the candidates' scores, best first.

    The candidates of these ranks end, each from another parent.
    """
    beams = search.settings.beams
    search.live = [hypothesis(case, 2, -0.6 - 0.1 * row) for row in range(beams)]
    parents = [case.randrange(beams) for _ in range(2 * beams)]
    for rank, parent in zip(ending_ranks, case.sample(range(beams), beams), strict=False):
        parents[rank] = parent
    parents += [row for row in range(beams) for _ in range(2 * beams - parents.count(row))]
    totals = sorted(case.sample(range(120, 480, 12), len(parents)))  # all differ, so no rank is in doubt
    tokens = [case.sample(range(2, 10), 8) for _ in range(beams)]
    options: list[list[tuple[int, float]]] = [[] for _ in range(beams)]
    for rank, (parent, total) in enumerate(zip(parents, totals, strict=True)):
        token = search.end if rank in ending_ranks else tokens[parent].pop()
        options[parent].append((token, round(-total / 100 - search.live[parent].log_probability, 2)))
    return options, [-total / 100 / 3 for total in totals]


def step(case: Case, search: BeamSearch, ending_ranks: list[int]) -> object:
    return advance(case, search, next_tokens(case, search, ending_ranks)[0])


def advance(case: Case, search: BeamSearch, options: list[Any]) -> object:
    case.given(live=search.live, finished=search.finished)
    for parent, own in zip(search.live, options, strict=True):
        put_on_record(
            search, [Hypothesis((*parent.ids, token), parent.log_probability + x) for token, x in own]
        )
    returned = case.call(search.advance, options)
    return {"live": search.live, "finished": search.finished, "returned": returned}


def constrained(case: Case, scores: Tensor, **settings: Any) -> Tensor:
    lengths, end = case.turn((3, 3), (2, 4), (4, 2)), case.turn(1, 4, 4, 1, 4)
    histories = [(START, *case.integers(length, 2, 3)) for length in lengths]
    case.given(scores=scores, histories=histories, **settings, end=end)
    return constraints.constrain(scores, histories, Settings(**settings), end)


@check("beam_search", weight=6)
def up_to_the_limit(case: Case) -> object:
    """With no likely end, the best output has `limit` tokens. The result lists 1, 2 and 3 beams' outputs."""
    model = TableModel(case, limit=case.size(3))
    model.table[:, :, model.end] = -30
    return [model.search(case, beams) for beams in (1, 2, 3)]


@check("beam_search", weight=7)
def best_per_token(case: Case) -> object:
    """Of the outputs that end in the beam, the best per token wins. The result lists 1, 2 and 3 beams'."""
    model = TableModel(case, limit=case.size(3))
    model.table[:, :, model.end] += 0.55
    return [model.search(case, beams) for beams in (1, 2, 3)]


@check("beam_search", weight=6)
def stops_without_hope(case: Case) -> object:
    """It stops once the best live output cannot beat the worst of a full pool. The result counts steps."""
    model, steps = TableModel(case, limit=case.size(5)), {}
    model.table[:, :, model.end] += 0.55
    for beams in (1, 2, 3, 4):
        model.search(case, beams)
        steps[f"beams={beams}"] = model.steps
    return steps


@check("beam_search")
def stops_on_a_tie(case: Case) -> object:
    """It also stops when the best live output only equals the pool's worst."""
    model, tie = TableModel(case, limit=5), case.choice([2, 4, 4])  # the step at which that happens
    model.table[:, :, model.end] -= 30
    model.table[:, :, case.randint(2, 3)] = 9  # it leads until the step before, where the end token passes it
    model.table[tie - 2, :, model.end] = 9.5
    model.table[tie - 1, :, model.end] = 9
    return {"output": model.search(case, beams=2), "steps": model.steps}


@check("Head.likeliest")
def best_log_probabilities(case: Case) -> object:
    """The result is each row's k highest log-probabilities, highest first, and their tokens."""
    logits = tensor(case, 2, 5)
    for row in logits:
        row[:] = row.new_tensor(case.sample(range(-30, 30), 5)) / 10
    case.given(head="doubles its input")
    return list(case.call_pure(Head(lambda hidden: 2 * hidden).likeliest, logits, case.turn(2, 3, 1, 8)))


@check("Search.score")
def divided_by_length(case: Case) -> object:
    """The log-probability is divided by the length to the power of the length penalty."""
    search = new_search(case, length_penalty=case.turn(1.0, 2.0, 0.0, 0.6))
    return case.call(search.score, hypothesis(case, case.size(2), case.real(-9, -1)))


def stops(case: Case, search: BeamSearch, free_places: int, scores: list[float]) -> object:
    """The pool's worst score is -1. The live hypotheses have three tokens, and these scores."""
    fill_pool(case, search, [-1.0, -0.5, -0.6][: search.settings.beams - free_places])
    divisor = 3**search.settings.length_penalty
    candidates = [hypothesis(case, 3, score * divisor) for score in case.sample(scores, len(scores))]
    case.given(best_live=candidates)
    put_on_record(search, candidates)
    return [bool(search.should_stop(each)) for each in candidates]


@check("BeamSearch.should_stop", weight=7)
def full_pool_and_no_hope(case: Case) -> object:
    """Stop once the pool is full and the live score cannot beat its worst. The result lists six calls."""
    search = new_search(case, beams=2 + case.number // 6, length_penalty=case.turn(1.0, 2.0, 0.5))
    return stops(case, search, case.turn(0, 0, 0, 1), NO_TIES)


@check("BeamSearch.should_stop", weight=4)
def early_stopping(case: Case) -> object:
    """True stops at a full pool; "never" divides by the limit. The result lists six calls."""
    mode, penalty, free = case.turn(
        ("never", 1.0, 0),
        (True, 1.0, 0),
        ("never", -0.5, 0),
        (True, 1.0, 1),
        ("never", 0.5, 0),
        ("never", 1.0, 1),
    )
    limit = 4 if case.number < 6 else 7
    search = new_search(case, limit, beams=2, early_stopping=mode, length_penalty=penalty)
    return stops(case, search, free, NO_TIES)


@check("BeamSearch.should_stop")
def a_tie(case: Case) -> object:
    """Stop too if the live score only equals the pool's worst. The result lists four calls."""
    search = new_search(case, beams=2, length_penalty=case.turn(1.0, 2.0, 0.0))
    return stops(case, search, 0, [-1.0, -1.0, -0.3, -0.4])


@check("BeamSearch.advance", weight=3)
def keeps_the_best(case: Case) -> object:
    """The K likeliest candidates stay live, best first, and their parents' indices are returned."""
    search = new_search(case, beams=case.turn(2, 2, 3))
    if case.number % 4:
        return step(case, search, [])
    count = 2 * search.settings.beams  # the first step has a single, empty hypothesis
    costs = sorted(case.sample(range(1, 40), count))
    options: Options = [
        (token, -cost / 10) for token, cost in zip(case.sample(range(2, 10), count), costs, strict=True)
    ]
    return advance(case, search, [options])


@check("BeamSearch.advance", weight=2)
def endings(case: Case) -> object:
    """An ending finishes only if it ranks among the first K, and K others still go on."""
    return step(case, new_search(case, beams=case.turn(2, 2, 2, 3)), case.turn([0], [2, 1], [1], [0, 3]))


@check("BeamSearch.advance")
def the_pool(case: Case) -> object:
    """The pool keeps the K best by score, which is not the same as by log-probability."""
    search = new_search(case, beams=2, early_stopping="never")
    fill_pool(case, search, [case.real(-0.2, -0.1), case.turn(-0.495, -2.0)])
    return step(case, search, case.turn([0], [1], [0, 1]))


@check("BeamSearch.advance")
def at_the_limit(case: Case) -> object:
    """At the limit, the K likeliest candidates finish, and nothing stays live."""
    search = new_search(case, limit=3, beams=case.turn(2, 3))
    fill_pool(case, search, case.turn([], [], [-0.1]))
    return step(case, search, [])


@check("BeamSearch.advance", weight=2)
def stopping(case: Case) -> object:
    """Nothing stays live once should_stop says so. It is asked after this step's endings join the pool."""
    search = new_search(case, beams=2)
    pool, ending_ranks = case.turn(([-0.1, -0.2], []), ([-0.1], [0]), ([-0.1, -3.0], [0]), ([], [0, 1]))
    fill_pool(case, search, pool)
    return step(case, search, ending_ranks)


@check("BeamSearch.advance", weight=3)
def the_best_decides(case: Case) -> object:
    """Whether to stop depends on the likeliest of the new live hypotheses, and on no other."""
    search = new_search(case, beams=case.turn(2, 2, 2, 3))
    options, scores = next_tokens(case, search, [])
    worst = scores[0] + case.turn(-0.02, 0.02, -0.02)  # just below or above the best, and above all others
    fill_pool(case, search, [worst, -0.1, -0.2][: search.settings.beams])
    return advance(case, search, options)


@check("repeating_tokens", weight=3)
def would_repeat(case: Case) -> object:
    """The set holds each token that has followed the history's last n - 1 tokens before."""
    history = (START, *case.choices(case.sample(range(2, 10), 2), k=case.size(6)))
    return case.call(constraints.repeating_tokens, history, case.turn(2, 3))


@check("repeating_tokens")
def edges(case: Case) -> object:
    """With n = 1 every token seen is barred, and a history shorter than n bars none."""
    length, n, highest = case.turn((3, 1, 9), (1, 3, 9), (4, 1, 9), (2, 4, 9), (1, 4, START))
    return case.call(constraints.repeating_tokens, (START, *case.integers(length, START, highest)), n)


@check("constrain")
def repetition_penalty(case: Case) -> object:
    """Each token seen is made less likely, once, whatever the sign of its score."""
    return constrained(case, tensor(case, 2, 5), repetition_penalty=case.turn(2.0, 1.5))


@check("constrain")
def no_repeats(case: Case) -> object:
    """A token that would repeat an n-gram gets -inf, in its own row only."""
    return constrained(case, tensor(case, 2, 5), no_repeat_ngram=case.turn(2, 1))


@check("constrain")
def minimum_length(case: Case) -> object:
    """The end token gets -inf until there are min_new_tokens tokens besides the start token."""
    return constrained(case, tensor(case, 2, 5), min_new_tokens=case.turn(4, 3))


@check("constrain", weight=0.5)
def all_three_in_place(case: Case) -> object:
    """The settings all apply at once, to `scores` itself."""
    scores = tensor(case, 2, 5)
    returned = constrained(case, scores, repetition_penalty=2.0, no_repeat_ngram=2, min_new_tokens=4)
    demand(returned is scores, "scores itself should be changed and returned, and not a copy or None")
    return returned
