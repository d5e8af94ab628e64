"""Compares anyone's decoder with the reference, on many tiny random T5s."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from minnlp.errors import UsageError
from minnlp.testing.answers import Answer, as_plain, read_answers
from minnlp.testing.case import Case
from minnlp.testing.explanations import broken_rule, first_difference, worked_score
from minnlp.testing.reference_search import ReferenceSearch
from minnlp.testing.shrinking import Cases, Passed, call, check_options, choose_cases, try_cases
from minnlp.testing.verify import TOLERANCE

EVERY_SETTING: dict[str, Any] = {
    "beams": [1, 2, 3, 4],
    "min_new_tokens": [0, 2, 5],
    "no_repeat_ngram": [0, 1, 2, 3],
    "repetition_penalty": [1.0, 1.7, 0.8],
    "length_penalty": [1.0, 0.0, 2.0, 0.6],
    "early_stopping": [False, True, "never"],
    "end": [1, 5],
}
"""For a decoder that follows every setting: `check_decoder(decode, **EVERY_SETTING)`."""


def check_decoder(
    decode: Callable[[Case], Any],
    cases: "Cases | None" = None,
    *,
    examples: int = 300,
    seed: int = 0,
    tolerance: float = TOLERANCE,
    batched: bool = False,
    **choices: Any,
) -> Passed:
    """Check that a greedy decoder or a beam search gives the outputs that transformers would.

    Args:
        decode: Takes a `Case`, and returns the output's ids with no start token and with the end token.
            To have its score checked too, it returns `(ids, score)` or an object with those attributes.
        cases: One `Case` or a strategy of your own, in place of `strategies.cases`.
        examples: How many cases to try.
        seed: Another seed tries other cases.
        tolerance: An output may differ if the reference chose between log-probabilities closer than this.
        batched: Give each case up to three `sources`. `decode` then returns one output for each.
        **choices: The settings that the decoder follows, each as a value, a list or a strategy, such as
            `beams=[1, 4]`. The others keep their defaults, except `max_new_tokens`, which always varies.

    Raises:
        Mismatch: An `AssertionError` that explains the smallest failing case found, and holds it as `case`.
    """
    check_options(decode, examples, seed, tolerance)
    chosen = choose_cases(cases, batched, choices)
    passed = try_cases(partial(judge, decode, tolerance), chosen, examples, seed)
    if passed.near_ties > max(1, passed.cases / 2):
        raise UsageError(
            f"{passed.near_ties} of {passed.cases} cases differed and passed only as near-ties, "
            "which shows nothing; lower the tolerance"
        )
    return passed


def judge(decode: Callable[[Case], Any], tolerance: float, case: Case) -> bool:
    references = [ReferenceSearch(case, source) for source in case.sources]
    returned = call(lambda copy: as_plain(decode(copy)), case)  # a generator runs only as it is read
    near_tie = False
    for row, answer in enumerate(read_answers(returned, len(references))):
        reference = references[row]
        if faults := find_faults(answer, reference, tolerance):
            which = f" for sources[{row}]" if len(references) > 1 else ""
            outputs = [f"  yours:     {list(answer.ids)}", f"  reference: {list(reference.best.ids)}"]
            raise AssertionError(
                "\n".join([f"The output{which} differs from the reference's.", *outputs, *faults])
            )
        near_tie |= answer.ids != reference.best.ids
    return near_tie


def find_faults(answer: Answer, reference: ReferenceSearch, tolerance: float) -> list[str]:
    if answer.ids != reference.best.ids:
        if rule := broken_rule(answer.ids, reference.best.ids, reference.case):
            return [rule]
        if not reference.could_round_to(answer.ids, tolerance):
            return first_difference(answer.ids, reference)
    found = reference.hypothesis(answer.ids)
    score = reference.search.score(found)  # not finite if the settings forbid every token
    if answer.score is None or not math.isfinite(score):
        return []
    if math.isclose(answer.score, score, rel_tol=tolerance, abs_tol=tolerance):
        return []
    return [
        f"Your score is {answer.score:.4f}, and should be {worked_score(found, reference)}: "
        "the summed log-probability over the length to the power of length_penalty."
    ]
