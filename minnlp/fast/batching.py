"""Sorts inputs into batches of like length, so that little of a batch is padding."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Input = TypeVar("Input")


def sorted_batches(
    inputs: Iterable[Input], length: Callable[[Input], int], tokens: int, may_pad: bool = True
) -> Iterator[list[Input]]:
    """Longest first. A batch has at most so many tokens, with its padding, unless one input has more."""
    waiting = sorted(inputs, key=length, reverse=True)
    first = 0
    while first < len(waiting):
        size = max(1, tokens // length(waiting[first])) if may_pad else 1
        yield waiting[first : first + size]
        first += size
