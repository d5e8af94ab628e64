"""The colours and measures that the figures share."""

from collections.abc import Sequence

from minnlp.errors import require

Span = tuple[int, int] | None  # the first and last step, counted from 1 as on the page

INK, GREY, LINE, BLUE, GREEN, RED = "#14202e", "#586575", "#cdd5df", "#124fb4", "#0b7351", "#b3261e"
LETTER = 0.078  # inches


def widest(labels: Sequence[str]) -> float:
    return LETTER * max(map(len, labels))


def within(steps: Span, count: int) -> range:
    first, last = steps or (1, count)
    require(
        {f"steps is {steps}; give a first and a last step from 1 to {count}": 1 <= first <= last <= count}
    )
    return range(first - 1, last)
