"""Input that is scored as sacreBLEU scores it, though the result is seldom what was meant."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from minnlp.errors import MinnlpWarning

EMPTY_REFERENCE = (
    "an empty reference counts as one of length 0, which can raise the score; "
    "fill it in, or repeat another reference there"
)
MIXED_ACCENTS = (
    "accented letters are stored in two ways that look alike and do not match, which can lower the score; "
    "convert every text to Unicode NFC"
)


def pitfalls(line: Sequence[str], systems: int) -> Iterator[str]:
    if not all(map(str.strip, line[systems:])) and any(map(str.strip, line)):
        yield EMPTY_REFERENCE
    if len({unicodedata.is_normalized("NFC", text) for text in line if not text.isascii()}) > 1:
        yield MIXED_ACCENTS


def warn_of_pitfalls(lines: Iterable[Sequence[str]], systems: int) -> Iterator[Sequence[str]]:
    """Pass the lines on, then warn once of each kind."""
    first_lines: dict[str, int] = {}
    totals: Counter[str] = Counter()
    for number, line in enumerate(lines, start=1):
        for pitfall in pitfalls(line, systems):
            first_lines.setdefault(pitfall, number)
            totals[pitfall] += 1
        yield line
    for pitfall, number in first_lines.items():
        others = f" and {totals[pitfall] - 1:,} more" if totals[pitfall] > 1 else ""
        warnings.warn(f"line {number}{others}: {pitfall}", MinnlpWarning, stacklevel=2)
