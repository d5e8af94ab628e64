"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from typing import Any

from torch import Tensor

from minnlp.course.checker.case import Case, check, demand
from minnlp.course.checker.tensors import tensor
from minnlp.decoding import constraints
from minnlp.decoding.beam import BeamSearch
from minnlp.decoding.model_interface import Head
from minnlp.decoding.search import Hypothesis, Options
from minnlp.decoding.settings import Settings

START = 0


def end_of(case: Case) -> int:
    """Ordinary tokens run from 2 to 9."""
    return case.turn(1, 10, 11, 10, 12)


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
        search.has_ended(each)


def fill_pool(case: Case, search: BeamSearch, scores: list[float]) -> None:
    """Finished hypotheses of two tokens, with these scores."""
    divisor = 2**search.settings.length_penalty
    search.finished = [
        hypothesis(case, 2, score * divisor, ended=True) for score in sorted(scores, reverse=True)
    ]
    case.given(finished=search.finished)


def step(case: Case, search: BeamSearch, ending_ranks: list[int]) -> object:
    """One step from a full beam. Candidates of these ranks end, each from another parent."""
    beams = search.settings.beams
    search.live = [hypothesis(case, 2, -0.6 - 0.1 * row) for row in range(beams)]
    parents = [case.randrange(beams) for _ in range(2 * beams)]
    for rank, parent in zip(ending_ranks, case.sample(range(beams), beams), strict=False):
        parents[rank] = parent
    parents += [row for row in range(beams) for _ in range(2 * beams - parents.count(row))]
    totals = sorted(case.sample(range(101, 400), len(parents)))  # all differ, so no rank is in doubt
    tokens = [case.sample(range(2, 10), 8) for _ in range(beams)]
    options: list[list[tuple[int, float]]] = [[] for _ in range(beams)]
    for rank, (parent, total) in enumerate(zip(parents, totals, strict=True)):
        token = search.end if rank in ending_ranks else tokens[parent].pop()
        options[parent].append((token, round(-total / 100 - search.live[parent].log_probability, 2)))
    return advance(case, search, options)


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


@check("Search.has_ended")
def end_token_or_limit(case: Case) -> object:
    """A hypothesis ends with the end token, or on reaching the limit. The result lists four such calls."""
    limit = case.randint(3, 6)
    kinds = case.sample([(limit - 1, False), (limit - 1, True), (limit, False), (1, False)], 4)
    search, hypotheses = new_search(case, limit), [hypothesis(case, n, -1.0, ended) for n, ended in kinds]
    case.given(hypotheses=hypotheses)
    return [bool(search.has_ended(each)) for each in hypotheses]


def stops(case: Case, search: BeamSearch, free_places: int) -> object:
    """With whole penalties, a score of -1 ties with the pool's worst; so does -4/3 if it may grow to 4."""
    fill_pool(case, search, [-1.0, -0.5, -0.6][: search.settings.beams - free_places])
    divisor = 3**search.settings.length_penalty
    scores = case.sample([-0.3, -0.7, -1.0, -1.2, -4 / 3, -9.0], 6)
    case.given(best_live=(candidates := [hypothesis(case, 3, score * divisor) for score in scores]))
    put_on_record(search, candidates)
    return [bool(search.should_stop(each)) for each in candidates]


@check("BeamSearch.should_stop")
def full_pool_and_no_hope(case: Case) -> object:
    """Stop once the pool is full and the live score cannot beat its worst. The result lists six calls."""
    search = new_search(case, beams=2 + case.number // 6, length_penalty=case.turn(1.0, 2.0, 0.5))
    return stops(case, search, case.turn(0, 0, 0, 1))


@check("BeamSearch.should_stop")
def early_stopping(case: Case) -> object:
    """True stops at a full pool; "never" divides by the limit. The result lists six calls."""
    mode, penalty, free = case.turn(("never", 1.0, 0), (True, 1.0, 0), ("never", -1.0, 0), (True, 1.0, 1))
    limit = 4 if case.number < 8 else 7
    return stops(case, new_search(case, limit, beams=2, early_stopping=mode, length_penalty=penalty), free)


@check("BeamSearch.advance")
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


@check("BeamSearch.advance")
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
def stopping(case: Case) -> object:
    """Nothing stays live once should_stop says so, or at the limit."""
    search = new_search(case, case.turn(20, 3), beams=2)
    fill_pool(case, search, case.turn([-0.1, -0.2], [], [-0.1, -3.0], [-0.1]))
    return step(case, search, [])


@check("repeating_tokens")
def would_repeat(case: Case) -> object:
    """The set holds each token that has followed the history's last n - 1 tokens before."""
    history = (START, *case.choices(case.sample(range(2, 10), 2), k=case.size(6)))
    return case.call(constraints.repeating_tokens, history, case.turn(2, 3))


@check("repeating_tokens")
def edges(case: Case) -> object:
    """With n = 1 every token seen is barred, and a history shorter than n bars none."""
    length, n = case.turn((3, 1), (1, 3), (4, 1), (2, 4))
    return case.call(constraints.repeating_tokens, (START, *case.integers(length, 2, 9)), n)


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


@check("constrain")
def all_three_in_place(case: Case) -> object:
    """The settings all apply at once, to `scores` itself."""
    scores = tensor(case, 2, 5)
    returned = constrained(case, scores, repetition_penalty=2.0, no_repeat_ngram=2, min_new_tokens=4)
    demand(returned is scores, "scores itself should be changed and returned, and not a copy or None")
    return returned
