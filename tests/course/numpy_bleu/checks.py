"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

import numpy as np

from minnlp.course.checker.case import Case, check
from minnlp.metrics import bleu_score, ngrams
from minnlp.metrics.bleu_score import Bleu


def words(case: Case, length: int) -> list[str]:
    return case.choices(["the", "cat", "sat"], k=length)


def tables(case: Case, texts: list[list[list[str]]], max_order: int) -> object:
    """The columns may come in any order, so they are sorted."""
    case.given(
        texts=texts, max_order=max_order, result="by order: columns as [line, hypothesis, references...]"
    )
    found = []
    for table in ngrams.count_ngrams(texts, max_order):
        columns = np.vstack([table.line_of_column, table.in_hypothesis, table.in_references]).T
        found.append({"columns": sorted(columns.tolist()), "by line": table.sum_by_line(table.in_hypothesis)})
    return found


def random_table(case: Case, references: int) -> ngrams.NgramCounts:
    columns = case.size(4)
    counts = np.array([case.integers(columns, 0, 4) for _ in range(1 + references)])
    return ngrams.NgramCounts(counts[0], counts[1:], np.array(sorted(case.integers(columns, 0, 1))), lines=2)


def matches_and_totals(case: Case, orders_without_a_match: int, length: int) -> tuple[list[int], list[int]]:
    totals = [max(length - order, 0) for order in range(4)]
    matches = sorted((case.randint(1, total) if total else 0 for total in totals), reverse=True)
    return matches[: 4 - orders_without_a_match] + [0] * orders_without_a_match, totals


def result_of(case: Case, metric: Bleu, matches: list[int], totals: list[int]) -> object:
    case.given(self=metric)
    counts = [*matches[: metric.max_order], *totals[: metric.max_order], totals[0] + case.turn(2, -1, 0)]
    return case.call_pure(metric.result, np.array(counts), case.turn("1", "1", "2"))


@check("ngram_totals")
def totals_of_any_shape(case: Case) -> object:
    """Lengths of any shape gain a last axis of orders, and no count is below 0."""
    lengths = np.array([1, *case.integers(3, 0, 9)]).reshape(case.turn((4,), (2, 2)))
    return case.call_pure(ngrams.ngram_totals, lengths, case.randint(3, 4))


@check("count_ngrams")
def one_line(case: Case) -> object:
    """Each different n-gram of a line gets a column, with its count in every text."""
    return tables(case, [[words(case, case.size(3))] for _ in range(case.turn(2, 3))], 2)


@check("count_ngrams")
def several_lines(case: Case) -> object:
    """Lines are kept apart, and may be empty or shorter than the order."""
    texts = [[words(case, case.size(2)), words(case, case.turn(2, 1, 0))] for _ in range(2)]
    return tables(case, texts, case.turn(2, 4))


@check("clipped_matches")
def one_reference(case: Case) -> object:
    """An n-gram counts at most as often as the reference has it."""
    return case.call_pure(bleu_score.clipped_matches, random_table(case, 1))


@check("clipped_matches")
def several_references(case: Case) -> object:
    """With several references, the one that has the n-gram most often sets the limit."""
    return case.call_pure(bleu_score.clipped_matches, random_table(case, case.randint(2, 3)))


@check("closest_length")
def nearest_then_shorter(case: Case) -> object:
    """The nearest length wins, and of two equally near ones the shorter."""
    length, gap = case.randint(5, 30), case.randint(1, 3)
    offsets = case.turn([-gap - 1, gap], [gap, -gap], [-gap, gap, 4], [gap + 1, -gap, -4])
    return case.call(bleu_score.closest_length, length, [length + offset for offset in offsets])


@check("brevity_penalty")
def only_short_output_pays(case: Case) -> object:
    """Output shorter than the references pays, and gets 0 if it is empty; other output does not pay."""
    reference = case.randint(4, 30)
    length = case.turn(
        case.randint(1, reference - 1), reference + 2, reference - 1, reference, reference // 2, 0
    )
    if case.number == 10:
        length = reference = 0
    return case.call(bleu_score.brevity_penalty, length, reference)


@check("smoothed_precisions")
def unsmoothed(case: Case) -> object:
    """With "none", each is a plain percentage, and the list stops at the first order with no n-grams."""
    counts = matches_and_totals(case, case.turn(0, 1), case.turn(case.randint(5, 20), 9, 3, 2))
    return case.call(bleu_score.smoothed_precisions, *counts, "none", 0.0)


@check("smoothed_precisions")
def halving(case: Case) -> object:
    """With "exp", the orders without a match get the credits 1/2, 1/4, 1/8."""
    counts = matches_and_totals(case, case.turn(1, 2, 3, 0), case.turn(case.randint(5, 20), 9, 3))
    return case.call(bleu_score.smoothed_precisions, *counts, "exp", 0.0)


@check("smoothed_precisions")
def with_a_constant(case: Case) -> object:
    """With "floor", the constant replaces a credit of 0; with "add-k", it is added from the 2-grams on."""
    counts = matches_and_totals(case, case.turn(2, 1, 0), case.turn(7, 12, 9, 3))
    return case.call(bleu_score.smoothed_precisions, *counts, case.turn("floor", "add-k"), case.real(0.1, 1))


@check("geometric_mean")
def mean_or_zero(case: Case) -> object:
    """It is the n-th root of the product; 0 if there is a 0 among the values, or no value at all."""
    values = [float(value) for value in case.integers(case.size(2), 1, 100)]
    return case.call(
        bleu_score.geometric_mean, case.turn(values, values[:1], values, [*values, 0.0], values, [])
    )


@check("Bleu.count")
def a_row_per_line(case: Case) -> object:
    """A line's row holds its matches by order, its n-grams by order, and the closest reference length."""
    metric = Bleu(max_order=case.turn(2, 2, 4))
    case.given(max_order=metric.max_order)
    lengths = range(3, 3 + case.turn(2, 3))
    return case.call(
        metric.count, [[" ".join(words(case, case.size(n))) + "." for _ in range(2)] for n in lengths]
    )


@check("Bleu.result")
def score_and_parts(case: Case) -> object:
    """The score is the brevity penalty times the geometric mean of the smoothed precisions."""
    smoothing, constant = case.turn(("exp", None), ("floor", None), ("exp", None), ("floor", 0.3))
    metric = Bleu(smoothing=smoothing, smoothing_value=constant, max_order=case.turn(4, 4, 4, 4, 2))
    return result_of(case, metric, *matches_and_totals(case, case.turn(0, 1), case.randint(6, 30)))


@check("Bleu.result")
def short_or_all_wrong(case: Case) -> object:
    """Missing orders count as 0 unless effective_order is set, and output with no match is not smoothed."""
    for no_precisions in ([], [0.0] * 4):  # your code may ask about either, so get both answers recorded
        bleu_score.geometric_mean(no_precisions)
    counts = matches_and_totals(case, case.turn(0, 0, 0, 0, 4, 4), case.randint(2, 3))
    return result_of(case, Bleu(effective_order=case.turn(True, False)), *counts)
