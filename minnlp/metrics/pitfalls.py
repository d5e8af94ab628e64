"""Input that is scored as sacreBLEU scores it, though the result is seldom what was meant."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from minnlp.errors import MinnlpWarning

NO_REFERENCE = "there is no reference, so every word of the hypothesis counts as wrong; fill one in"
MIXED_ACCENTS = (
    "accented letters are stored in two ways that look alike and do not match, which can lower the score; "
    "convert every text to Unicode NFC"
)
TOKENIZED = (
    "a space before the final full stop suggests tokenized text, whose BLEU cannot be compared with others; "
    "detokenize it, or choose the tokenizer none"
)
MANY_TOKENIZED = 100  # lines, as in sacreBLEU
FEW_TOKENIZED = 10  # enough if they are most of a small file


def pitfalls(line: Sequence[str], systems: int, tokenizes: bool) -> Iterator[str]:
    if not any(map(str.strip, line[systems:])) and any(map(str.strip, line)):
        yield NO_REFERENCE
    if len({unicodedata.is_normalized("NFC", text) for text in line if not text.isascii()}) > 1:
        yield MIXED_ACCENTS
    if tokenizes and any(text.rstrip().endswith(" .") for text in line):
        yield TOKENIZED


def warn_of_pitfalls(
    lines: Iterable[Sequence[str]], systems: int, tokenizes: bool
) -> Iterator[Sequence[str]]:
    """Pass the lines on, then warn once of each kind. `tokenizes` says that a metric expects raw text."""
    first_lines: dict[str, int] = {}
    totals: Counter[str] = Counter()
    number = 0
    for number, line in enumerate(lines, start=1):
        for pitfall in pitfalls(line, systems, tokenizes):
            first_lines.setdefault(pitfall, number)
            totals[pitfall] += 1
        yield line
    if totals[TOKENIZED] < min(MANY_TOKENIZED, max(FEW_TOKENIZED, number / 2)):
        first_lines.pop(TOKENIZED, None)
    for pitfall, first in first_lines.items():
        others = f" and {totals[pitfall] - 1:,} more" if totals[pitfall] > 1 else ""
        warnings.warn(f"line {first}{others}: {pitfall}", MinnlpWarning, stacklevel=2)
