"""Replaces the letters of a training text that the vocabulary lacks."""

import re

import regex

from minnlp.translation.alphabet import GAP, WORD, Alphabet, compose

# Markup counts as one unknown token. That covers a typed </s>, which would be read as a control token.
MARKUP = regex.compile(r"</?\w[\w-]*(?: [\w-]+=\"[^\"<>]*\")*/?>|\{\{?[\w.]*\}\}?")


def replace_missing_letters(text: str, alphabet: Alphabet) -> tuple[str, bool]:
    """The text with near letters, or else a GAP, for the missing ones, and whether any near one was used."""
    if "<" not in text and alphabet.has_all_of(text):
        return text, False
    text = compose(text)
    written, origins = set(WORD.findall(text)), dict[str, str]()

    def fold_word(match: regex.Match[str]) -> str:
        word, folded = match[0], alphabet.fold(match[0])
        if folded == word or (folded in written and folded.lower() == word.lower()):
            return folded
        is_unique = folded not in written and origins.setdefault(folded, word) == word
        return folded if is_unique else word  # two words must not become one

    characters = regex.findall(r"\X", WORD.sub(fold_word, MARKUP.sub(GAP, text)))
    return re.sub(f"{GAP}+", GAP, "".join(c if alphabet.has(c) else GAP for c in characters)), bool(origins)
