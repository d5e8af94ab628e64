"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from minnlp.course.checker.case import Case, check, demand
from minnlp.metrics import naive
from minnlp.metrics.naive import Words

WORDS = ["the", "cat", "sat"]


def call(case: Case, function: Callable[..., Any], *arguments: Any) -> Any:
    before = deepcopy(arguments)
    result = case.call(function, *arguments)
    demand(arguments == before, "a list of words was changed in place; leave it as it is")
    return result


def words(case: Case, length: int) -> Words:
    return case.choices(WORDS, k=length)


def corpus(case: Case, lengths: list[int], extra: int) -> tuple[list[Words], list[list[Words]]]:
    """A hypothesis is its first reference with one wrong word, and `extra` words fewer."""
    references = [
        [words(case, length + extra), words(case, length + extra + 3)][: case.turn(1, 2)]
        for length in lengths
    ]
    hypotheses = [["a", *(group[0] * 2)[1:]][:n] for group, n in zip(references, lengths, strict=True)]
    return hypotheses, references


@check("ngrams", weight=3)
def every_run(case: Case) -> object:
    """Each run of n words is a tuple. They come from left to right, and a repeated one comes again."""
    found = call(case, naive.ngrams, words(case, case.size(4)), case.turn(2, 1, 3, 4))
    demand(isinstance(found, list), f"the result should be a list, not a {type(found).__name__}")
    demand(
        all(isinstance(each, tuple) for each in found), "an n-gram should be a tuple, which can be counted"
    )
    return found


@check("ngrams")
def short_lines(case: Case) -> object:
    """A line of n words has one n-gram, and a shorter line has none."""
    n = case.randint(3, 4)
    return call(case, naive.ngrams, words(case, case.turn(n, n - 1, n, n - 2, n, 0)), n)


@check("clipped_matches", weight=3)
def one_reference(case: Case) -> object:
    """An n-gram counts as often as the hypothesis has it, but at most as often as the reference does."""
    phrase = words(case, case.turn(1, 2, 3))
    often, seldom = words(case, case.size(0)) + phrase * 4, phrase * 2 + words(case, case.size(1))
    hypothesis, reference = case.turn((often, seldom), (seldom, often))
    return call(case, naive.clipped_matches, hypothesis, [reference], len(phrase))


@check("clipped_matches", weight=2)
def several_references(case: Case) -> object:
    """For each n-gram, the reference that has it most often sets the limit."""
    one, other = case.sample(WORDS, 2)
    references = [[one] * case.size(3) + [other] * 2, [other] * case.size(3) + [one] * 2, words(case, 2)]
    hypothesis = [one] * case.size(6) + [other] * case.size(6)
    return call(case, naive.clipped_matches, hypothesis, case.sample(references, 3), case.turn(1, 2))


@check("precision", weight=5)
def counts_before_dividing(case: Case) -> object:
    """Matches and n-grams are each summed over the lines, and divided only then."""
    lengths = [case.size(4), case.size(8), 3][: case.turn(1, 2, 3)]
    return call(case, naive.precision, *corpus(case, lengths, -1), case.turn(1, 2, 2, 3))


@check("precision")
def lines_without_ngrams(case: Case) -> object:
    """A line that is too short adds nothing, and with no n-grams at all the precision is 0."""
    lengths = case.turn([1, case.size(5)], [case.size(5), 0], [2, 1])
    return call(case, naive.precision, *corpus(case, lengths, 1), 3)


@check("closest_length", weight=3)
def nearest(case: Case) -> object:
    """The nearest length wins, whether it is longer or shorter."""
    length, gap = case.randint(6, 30), case.randint(1, 3)
    offsets = case.turn([-gap - 1, gap], [gap + 1, -gap, -5], [0, gap], [gap])
    return case.call(naive.closest_length, length, [length + offset for offset in offsets])


@check("closest_length")
def shorter_on_a_tie(case: Case) -> object:
    """Of two equally near lengths, the shorter wins."""
    length, gap = case.randint(6, 30), case.randint(1, 3)
    return case.call(naive.closest_length, length, [length + gap, length - gap][:: case.turn(1, -1)])


@check("brevity_penalty", weight=3)
def only_short_output_pays(case: Case) -> object:
    """Output that is shorter than its reference pays, and other output does not."""
    length = case.size(3)
    reference = words(case, length + case.turn(1, -1, 3, 0, case.size(2)))
    return call(case, naive.brevity_penalty, [words(case, length)], [[reference]])


@check("brevity_penalty", weight=2)
def lengths_of_the_corpus(case: Case) -> object:
    """Each line's closest reference length is used, and the lengths are summed before they are compared."""
    short, long = case.size(3), case.size(4)
    references = [[words(case, n) for n in lengths] for lengths in ([short + 4, short + 2], [1, long - 1])]
    step = case.turn(1, -1)
    return call(
        case, naive.brevity_penalty, [words(case, short), words(case, long)][::step], references[::step]
    )


@check("brevity_penalty")
def empty_output(case: Case) -> object:
    """An empty line's reference still counts, and output with no words at all gets 0."""
    return call(case, naive.brevity_penalty, *corpus(case, case.turn([0], [0, case.size(2)], [0, 0]), 2))


@check("bleu", weight=5)
def penalty_times_mean(case: Case) -> object:
    """BLEU is 100 times the brevity penalty times the geometric mean of the precisions."""
    lengths = [case.size(5), 6][: case.turn(1, 1, 2)]
    return call(case, naive.bleu, *corpus(case, lengths, case.turn(0, 2, 1, -1, 1)), case.turn(2, 4, 3, 1))


@check("bleu")
def an_order_without_a_match(case: Case) -> object:
    """If any precision is 0, so is BLEU."""
    return call(case, naive.bleu, *corpus(case, [case.turn(4, case.size(5), 3)], 0), 4)


@check("smoothed_bleu", weight=5)
def one_more_of_each(case: Case) -> object:
    """From the 2-grams on, 1 is added to the matches and to the total. The brevity penalty stays."""
    (hypothesis,), (references,) = corpus(case, [case.size(4)], case.turn(0, 2, -1))
    return call(case, naive.smoothed_bleu, hypothesis, references, case.turn(2, 4, 4, 3, 1))


@check("smoothed_bleu")
def short_or_all_wrong(case: Case) -> object:
    """A sentence may have no 4-grams and still score, but one that is empty or has no right word gets 0."""
    (hypothesis,), (references,) = corpus(case, [case.turn(2, 1, 3, 0)], case.randint(1, 4))
    return call(case, naive.smoothed_bleu, hypothesis, references, 4)
