"""Reads what a decoder returned, in any of the forms that decoders commonly use."""

import reprlib
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

from minnlp.testing.reference_search import Ids


class Answer(NamedTuple):
    ids: Ids
    score: float | None = None


def read_answers(plain: Any, sources: int) -> list[Answer]:
    """One answer for each source. A single source's answer may stand alone, or in a batch of one."""
    match plain:
        case [list(outputs), [float(), *_] as scores] if len(outputs) == len(scores) == sources:
            plain = [list(pair) for pair in zip(outputs, scores, strict=True)]
    if sources == 1 and (answer := read_answer(plain)):
        return [answer]
    answers = list(map(read_answer, plain)) if isinstance(plain, list) else [None]
    if None in answers:
        raise AssertionError(
            f"Your function returned {reprlib.repr(plain)}. For each source, return the output's ids as "
            "whole numbers in a list or a tensor, or a pair (ids, score)."
        )
    if len(answers) != sources:
        raise AssertionError(
            f"Your function returned {len(answers)} outputs, but the case has {sources} "
            f"source{'s' * (sources > 1)}. Return the best output for each source."
        )
    return [answer for answer in answers if answer]


def as_plain(value: Any) -> Any:
    """Tensors, arrays, tuples and generators as lists, and an object such as `Output` as [ids, score]."""
    if hasattr(value, "ids"):
        return as_plain([value.ids, getattr(value, "score", None)])
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set):
        return [as_plain(each) for each in value]
    return value


def read_answer(plain: Any) -> Answer | None:
    match plain:
        case [list(ids), float() | None as score] | [float(score), list(ids)]:
            answer = read_answer(ids)
            return answer and Answer(answer.ids, score)
        case [list() as batch_of_one]:
            return read_answer(batch_of_one)
        case list():
            # A loop that appends each step's argmax leaves every id in a tensor of its own.
            ids = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in plain]
            return Answer(tuple(ids)) if all(type(id) is int for id in ids) else None
    return None
