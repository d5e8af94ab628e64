"""How BLEU cuts a line into words. Scores compare only under the same rules, so these are WMT's."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

# In order: "&amp;lt;" ends up as "<".
MARKUP = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
ASCII_SYMBOL = re.compile(r"""([!"#$%&()*+/:;<=>?@\[\\\]^_`{|}~])""")
DASH_AFTER_DIGIT = re.compile(r"(-)(?<=[0-9]-)")
STOP_AFTER_NON_DIGIT = re.compile(r"[^0-9][.,]")
STOP_BEFORE_NON_DIGIT = re.compile(r"[.,][^0-9]")


def tokenize_13a(line: str) -> list[str]:
    """NIST's mteval-v13a: ASCII punctuation stands alone, but "don't", "so-so" and "1,000.5" stay whole."""
    for markup, text in MARKUP.items():
        line = line.replace(markup, text)
    line = " ".join(ASCII_SYMBOL.split(f" {line} "))
    line = " ".join(DASH_AFTER_DIGIT.split(line))
    return free_punctuation(line, STOP_AFTER_NON_DIGIT, STOP_BEFORE_NON_DIGIT).split()


def tokenize_intl(line: str) -> list[str]:
    """NIST's mteval-v14: the same idea for the punctuation and symbols of every script."""
    symbol, after_non_digit, before_non_digit = unicode_patterns()
    return " ".join(symbol.split(free_punctuation(line, after_non_digit, before_non_digit))).split()


@cache
def unicode_patterns() -> list[Any]:
    import regex  # `re` does not know Unicode's categories

    return [regex.compile(pattern) for pattern in (r"(\p{S})", r"\P{N}\p{P}", r"\p{P}\P{N}")]


def free_punctuation(line: str, after_non_digit: re.Pattern[str], before_non_digit: re.Pattern[str]) -> str:
    """Put spaces around each mark that is not inside a number.

    The patterns take two characters at a time, as mteval's do. Looking around instead would be
    tidier, and would give other tokens for "wait..5".
    """
    line = after_non_digit.sub(lambda pair: " ".join(pair[0]) + " ", line)
    return before_non_digit.sub(lambda pair: " " + " ".join(pair[0]), line)


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "13a": tokenize_13a,
    "intl": tokenize_intl,
    "none": str.split,
}
