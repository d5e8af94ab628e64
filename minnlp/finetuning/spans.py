"""Span corruption, the objective that T5 was pretrained with (section 3.1.4 and figure 2 of its paper).

    text      Thank you for inviting me to your party last week.
    source    Thank you <X> me to your party <Y> week.
    target    <X> for inviting <Y> last <Z>

<X>, <Y> and <Z> are the sentinels <extra_id_0>, <extra_id_1> and <extra_id_2>.
"""

from collections.abc import Sequence
from itertools import pairwise
from random import Random

from minnlp.t5.config import END

Span = tuple[int, int]  # its first position, and the one after its last


def corrupt_spans(
    ids: Sequence[int], sentinels: Sequence[int], random: Random, noise_density: float, mean_span: float
) -> tuple[list[int], list[int]]:
    """The source and the target for a text, with spans that are chosen at random."""
    hidden, spans = count_hidden(len(ids), noise_density, mean_span)
    return replace_spans(ids, choose_spans(len(ids), hidden, spans, random), sentinels)


def replace_spans(
    ids: Sequence[int], spans: Sequence[Span], sentinels: Sequence[int]
) -> tuple[list[int], list[int]]:
    """A source in which a sentinel stands for each span, and a target that lists those spans."""
    source: list[int] = []
    target: list[int] = []
    place = 0
    for number, (start, end) in enumerate(spans):
        source += [*ids[place:start], sentinels[number]]
        target += [sentinels[number], *ids[start:end]]
        place = end
    return [*source, *ids[place:], END], [*target, sentinels[len(spans)], END]


def choose_spans(length: int, hidden: int, spans: int, random: Random) -> list[Span]:
    """So many spans, in order, that hide so many tokens of a text. Every such choice is equally likely."""
    span_lengths = random_lengths(hidden, spans, random)
    # A token or more stays between two spans, but the text may begin or end with a span. So two tokens are
    # lent to the first and the last stretch, and then taken back.
    kept_lengths = random_lengths(length - hidden + 2, spans + 1, random)
    chosen, end = [], -1
    for kept_length, span_length in zip(kept_lengths[:-1], span_lengths, strict=True):
        start = end + kept_length
        end = start + span_length
        chosen.append((start, end))
    return chosen


def count_hidden(length: int, noise_density: float, mean_span: float) -> tuple[int, int]:
    """How many of two or more tokens are hidden, and in how many spans. At least one token stays."""
    hidden = min(max(round(length * noise_density), 1), length - 1)
    return hidden, min(max(round(hidden / mean_span), 1), length - hidden + 1)


def random_lengths(total: int, parts: int, random: Random) -> list[int]:
    """Lengths of 1 or more that add up to `total`. Every such list is equally likely."""
    cuts = sorted(random.sample(range(1, total), parts - 1))
    return [end - start for start, end in pairwise([0, *cuts, total])]
