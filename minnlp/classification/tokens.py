"""Finds and hashes the tokens of many texts at once, with array operations and no string per token.

A token is a run of letters and digits, or one other visible character. In scripts written without spaces
every character is a token, and pairs of tokens then stand in for words.
"""

import sys
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex

UNSEEN, SPACE, LETTER, SINGLE = range(4)
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=Complex_Context}"
PATTERNS = {SPACE: r"[\s\p{Cc}\p{Cf}]", LETTER: rf"(?![{UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}_]", SINGLE: "."}
TYPED = dict(zip("‘’“”–—", "''\"\"--", strict=True))  # word processors change these as one writes
KINDS = np.full(sys.maxunicode + 1, UNSEEN, np.uint8)  # by code point, filled in as characters turn up

BASE = 0x9E3779B97F4A7C15  # odd, so it has an inverse modulo 2**64


class Tokens:
    def __init__(self, texts: Sequence[str]) -> None:
        texts = [text if text.isascii() else normalize(text) for text in texts]  # this may change a length
        self.text = f" {' '.join(texts)} ".casefold()
        codes = np.frombuffer(self.text.encode("utf-32-le", "surrogatepass"), "<u4")

        kinds = kinds_of(codes)
        visible, letter = kinds != SPACE, kinds == LETTER
        gap = ~(letter[:-1] & letter[1:])  # between each character and the next
        self.starts = np.flatnonzero(gap & visible[1:]) + 1
        self.ends = np.flatnonzero(gap & visible[:-1]) + 1

        text_starts = np.cumsum([0, *map(len, texts)]) + np.arange(1, len(texts) + 2)
        first_tokens = np.searchsorted(self.starts, text_starts)
        self.documents = np.repeat(np.arange(len(texts)), np.diff(first_tokens))
        self.positions = np.arange(len(self.starts)) - first_tokens[self.documents]

        powers, self._inverse_powers = powers_of_base(len(codes).bit_length())
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        np.cumsum(codes * powers[: len(codes)], out=self._sums[1:])

    def hash(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Σ code[start + i] · BASE^i modulo 2**64, for each stretch of the text.

        That is a difference of two running sums, divided by BASE^start so that the place does not matter.
        """
        return (self._sums.take(ends) - self._sums.take(starts)) * self._inverse_powers.take(starts)


def normalize(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    for typeset, typed in TYPED.items():
        text = text.replace(typeset, typed)
    return text


def kinds_of(codes: np.ndarray) -> np.ndarray:
    kinds = KINDS.take(codes)
    if kinds.min() > UNSEEN:
        return kinds
    for code in np.unique(codes[kinds == UNSEEN]).tolist():
        KINDS[code] = next(kind for kind, pattern in PATTERNS.items() if regex.match(pattern, chr(code)))
    return KINDS.take(codes)


@lru_cache(maxsize=4)
def powers_of_base(bits: int) -> np.ndarray:
    """BASE^i and BASE^-i, for i below 2**bits. Unsigned overflow does the modulo."""
    factors = np.array([[BASE], [pow(BASE, -1, 2**64)]], np.uint64).repeat(2**bits, axis=1)
    factors[:, 0] = 1
    return np.cumprod(factors, axis=1)
