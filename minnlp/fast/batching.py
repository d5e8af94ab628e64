"""Sorts inputs into batches of like length, so that little of a batch is padding."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Input = TypeVar("Input")


def sorted_batches(
    inputs: Iterable[Input],
    length: Callable[[Input], int],
    tokens: int,
    may_pad: bool = True,
    most_padding: float = math.inf,
) -> Iterator[list[Input]]:
    """Longest first. A batch has at most so many tokens, with its padding, unless one input has more."""
    batch: list[Input] = []
    longest = padding = 0
    for each in sorted(inputs, key=length, reverse=True):
        padding += longest - length(each)
        if batch and (not may_pad or (len(batch) + 1) * longest > tokens or padding > most_padding):
            yield batch
            batch = []
        if not batch:
            longest, padding = length(each), 0
        batch.append(each)
    if batch:
        yield batch
