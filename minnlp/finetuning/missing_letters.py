"""Replaces the letters of a training text that the vocabulary lacks, in a run that keeps its vocabulary."""

import re

import regex

from minnlp.t5.prefixes import TextTask
from minnlp.translation.alphabet import GAP, WORD, Alphabet, compose
from minnlp.translation.spelling import MISSING_LETTERS, standardise

# Markup counts as one unknown token. That covers a typed </s>, which would be read as a control token.
MARKUP = regex.compile(r"</?\w[\w-]*(?: [\w-]+=\"[^\"<>]*\")*/?>|\{\{?[\w.]*\}\}?")


def fold_pair(source: str, target: str, task: TextTask, alphabet: Alphabet) -> tuple[str, str, bool]:
    """Both sides of a translation as the vocabulary can spell them, and whether a near letter was used."""
    # Translation restores these letters from the unknown token, so the model should go on writing that.
    restorable = f"[{GAP}{MISSING_LETTERS.get(task.target or '', '')}]"
    target = re.sub(restorable, GAP, standardise(target, task.target))
    source, source_folded = replace_missing_letters(standardise(source, task.source), alphabet)
    target, target_folded = replace_missing_letters(target, alphabet)
    return source, target, source_folded or target_folded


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
