"""Which characters a vocabulary has, and the nearest spelling of a word that has others."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from minnlp.t5.tokenizer import Tokenizer

GAP = "\ue000"  # a private-use character, which no vocabulary has: it stands for the unknown token
WORD = regex.compile(r"[\p{L}\p{M}]+")
WORD_OR_SYMBOL = regex.compile(r"(?:(?=[\p{L}\p{N}])\X)+|\X")


class Alphabet:
    def __init__(self, tokenizer: Tokenizer, language: str | None = "en") -> None:
        self.tokenizer, self.language = tokenizer, language
        self.has = lru_cache(maxsize=100_000)(self._has)
        self.fold = lru_cache(maxsize=100_000)(self._fold)
        usual = "".join(c for c in map(chr, range(1, 0x7F)) if self.has(c) and c not in "<\x1e\x1f")
        self._rare = tokenizer.files.rare_characters  # fine-tuning added them, from too few examples to learn
        self._unusual = re.compile(f"[^{re.escape(''.join(c for c in usual if c not in self._rare))}]")

    def _has(self, characters: str) -> bool:
        return not any(map(is_damaged, characters)) and self.tokenizer.knows(characters)

    def has_all_of(self, text: str) -> bool:
        return all(map(self.has, self._unusual.findall(text)))

    def _fold(self, word: str) -> str:
        """The likelier of the word with its unknown letters in lower case, or without their accents."""
        word = compose(word)
        if all(map(self.has, word)):
            return word
        spellings = [
            "".join(c if self.has(c) else change(c) for c in word) for change in (str.lower, base_letter)
        ]
        usable = [spelling for spelling in spellings if all(map(self.has, spelling))]
        return max(usable, key=self.tokenizer.log_probability, default=word)

    def spell(self, word: str) -> str:
        """The word as the model will read it, with a GAP for each run of unknown letters."""
        spelled = re.sub(f"{GAP}+", GAP, "".join(c if self.has(c) else GAP for c in self.fold(word)))
        return unicodedata.normalize("NFKC", spelled)

    def unknown_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The words and symbols that cannot be spelled, and so can only be copied."""
        if not self._unusual.search(text):
            return
        for match in WORD_OR_SYMBOL.finditer(text):
            word = match[0]
            # In another language such a word is no name, and the model learned it with its unknown letters.
            is_ordinary = self.language != "en" and word.isalpha() and not word[0].isupper()
            is_reserved = word in "<\x1e\x1f"  # "<" could start a control token
            is_writable = self._rare.isdisjoint(compose(word)) and self.has_all_of(self.fold(word))
            if is_reserved or not (is_ordinary or is_writable):
                yield match.span()


def compose(text: str) -> str:
    """Letters with their accents as one character each, and plain hyphens."""
    return unicodedata.normalize("NFC", text).replace("\u2011", "-").replace("\u2010", "-")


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
