"""Fits text to the characters that a vocabulary has, and remembers what that took."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

import regex

from minnlp.t5.tokenizer import Tokenizer

GAP = "\ue000"  # a private-use character, which no vocabulary has: it stands for the unknown token
WORD = regex.compile(r"[\p{L}\p{M}]+")
# Markup and placeholders travel as one gap, so that the model does not translate their insides.
# That covers a typed </s> or <extra_id_0>, which would otherwise be read as a control token.
MARKUP = r"</?\w[\w-]*(?: [\w-]+=\"[^\"<>]*\")*/?>|\{\{?[\w.]*\}\}?"


@dataclass
class Fitted:
    text: str  # with a GAP for each run of characters that the vocabulary lacks
    gaps: list[str] = field(default_factory=list)  # what each GAP stands for
    folded: dict[str, str] = field(default_factory=dict)  # a word as the model sees it → as it was written


class Alphabet:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.has = lru_cache(maxsize=100_000)(self._has)
        self.fold = lru_cache(maxsize=100_000)(self._fold)
        usual = "".join(c for c in map(chr, range(1, 0x220)) if self.has(c))  # Latin letters
        self._unusual = re.compile(f"[^{re.escape(usual)}]")

    def _has(self, characters: str) -> bool:
        return not any(map(is_damaged, characters)) and self.tokenizer.knows(characters)

    def _fold(self, word: str) -> str:
        """The likelier of the word with its unknown letters in lower case, or without their accents."""
        if all(map(self.has, word)):
            return word
        spellings = [
            "".join(c if self.has(c) else change(c) for c in word) for change in (str.lower, base_letter)
        ]
        usable = [spelling for spelling in spellings if all(map(self.has, spelling))]
        return max(usable, key=self.tokenizer.log_probability, default=word)

    def fit(self, text: str) -> Fitted:
        if "<" not in text and all(map(self.has, self._unusual.findall(text))):
            return Fitted(text)
        text = unicodedata.normalize("NFC", text).replace("\u2011", "-").replace("\u2010", "-")
        fitted, written = Fitted(""), set(WORD.findall(text))

        def fold_word(match: regex.Match[str]) -> str:
            word, folded = match[0], self.fold(match[0])
            # A fold that another word shares could not be undone, unless it only changed the case.
            if folded == word or (folded in written and folded.lower() == word.lower()):
                return folded
            return (
                folded if folded not in written and fitted.folded.setdefault(folded, word) == word else word
            )

        pieces: list[str] = []
        for index, stretch in enumerate(regex.split(f"({MARKUP})", text)):
            for piece in [stretch] if index % 2 else regex.findall(r"\X", WORD.sub(fold_word, stretch)):
                if not index % 2 and self.has(piece):
                    pieces.append(piece)
                elif pieces[-1:] == [GAP]:
                    fitted.gaps[-1] += piece
                else:
                    pieces.append(GAP)
                    fitted.gaps.append(piece)
        fitted.text = "".join(pieces)
        return fitted


def is_damaged(character: str) -> bool:
    """Normalising makes x² into x2 and 1½ into 11⁄2, and drops control characters and U+FFFD."""
    if unicodedata.category(character) == "Cc":
        return not character.isspace()
    gains_digits = not character.isdecimal() and any(
        map(str.isdecimal, unicodedata.normalize("NFKC", character))
    )
    return gains_digits or character == "\ufffd"


def base_letter(letter: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", letter) if not unicodedata.combining(c)) or letter
