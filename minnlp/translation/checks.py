"""What can be wrong with a translation, judged from the model's attention and the two texts."""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import groupby, pairwise

import numpy as np

from minnlp.decoding.outputs import Output
from minnlp.t5.prefixes import TextTask
from minnlp.translation.words import Aligned, Weights, Word, best_run, join_words

# Coverage is how hard the alignment heads looked at a source word, at their hardest. It is about 0.6 in
# a sound translation, and under 0.1 in an invention. All these limits were chosen on development sets.
SOUND, DOUBTFUL, SKIPPED, IGNORED = 0.6, 0.36, 0.3, 0.24
GROUNDED = 0.5  # how much attention a word of the translation gives to the source, if it comes from there
SURE = -0.55  # the mean log-probability of an output that the model has no doubt about
LONGEST_STRAY = 10  # letters in a row that are skipped, or that come from nowhere
LONGEST_LOOP = 8  # words

# Attention says little about a negation, and losing one reverses the meaning.
NEGATIONS = {
    "en": re.compile(r"(?i)\b(not|never|cannot)\b|n['’]t\b"),
    "de": re.compile(r"(?i)\b(nicht|kein|nie|nirgend|ohne|weder|nein|erst|un(?!d\b|ter|s))"),
    "fr": re.compile(r"(?i)\b(n['’]|(ne|ni|non|pas|sans|aucune?|jamais|rien)\b|i[mn]\w{5})"),
    "ro": re.compile(r"(?i)\b(nu\b|n-|n['’]|nici|fără|ne\w{4}|i[mn]\w{5})"),
}


class Fault(Enum):
    """Each has a cost, by which attempts are ranked, and the words for a warning."""

    INVENTION = 100, "the model ignored it"
    LOOP = 101, "the model repeated itself"
    UNTRANSLATED = 20, "the model left it untranslated"
    AMOUNT = 12, "a number or its unit is missing or changed"
    OMISSION = 10, "part of it may be missing"
    NEGATION = 11, "a negation may be missing"
    ADDITION = 9, "part of the translation may be invented"
    PARTLY_UNTRANSLATED = 8, "part of it is untranslated"
    ORDER = 5, "its placeholders were put back in their order, which may not fit the words"
    PLACEHOLDER = 4, "the place of a protected piece is a guess"
    STUTTER = 2, ""  # a word or two said twice, which grammar sometimes asks for
    DOUBT = 1, ""

    def __init__(self, cost: int, warning: str) -> None:
        self.cost, self.warning = cost, warning


FATAL = {Fault.INVENTION, Fault.LOOP}  # the source is better than such a translation
SERIOUS = FATAL | {Fault.UNTRANSLATED, Fault.AMOUNT}  # worth both rounds even in a long sentence
MINOR = {Fault.STUTTER, Fault.DOUBT}  # worth a few retries in a short sentence, and no warning


def check_words(source: Sequence[Word], output: Sequence[Word], task: TextTask) -> set[Fault]:
    given, written = ([word.text for word in words if not word.is_punctuation] for words in (source, output))
    repeats, own_repeats = most_repeats(written), most_repeats(given)
    found = {
        Fault.INVENTION: not written or set(written) < set(given),  # nothing, or only some of the names
        Fault.LOOP: (repeats > 2 and repeats != own_repeats) or len(output) > 2 * len(source) + 8,
        Fault.STUTTER: repeats > own_repeats,
        Fault.UNTRANSLATED: is_untranslated(given, written),
        Fault.PARTLY_UNTRANSLATED: bool(phrases_in(given) & phrases_in(written)),
        Fault.NEGATION: task.source == "en"
        and task.target in NEGATIONS
        and NEGATIONS["en"].search(join_words(source))
        and not NEGATIONS[task.target].search(join_words(output)),
    }
    return {fault for fault, is_there in found.items() if is_there}


def check_attention(
    source: Sequence[Word], aligned: Aligned, coverage: Weights, cuts: Sequence[int], score: float | None
) -> set[Fault]:
    """`cuts` are where the source's parts begin and end, and `score` is the log-probability per token."""
    # An idiom, such as "Vielen Dank" for "Thank you", aligns badly too. But the model is sure of it.
    is_unsure = score is None or score < SURE
    is_word = np.array([not word.is_punctuation for word in source])
    parts = [coverage[first:last][is_word[first:last]] for first, last in pairwise(cuts)]
    weakest = min(part.mean() for part in parts if len(part))
    skipped, skipped_share = stray_letters(source, coverage / SKIPPED)
    added, added_share = stray_letters(aligned.words, aligned.weights.sum(1) / GROUNDED)
    found = {
        Fault.INVENTION: weakest < IGNORED or (added > LONGEST_STRAY and added_share > 0.5),
        Fault.OMISSION: skipped > LONGEST_STRAY or (is_unsure and skipped_share > 0.25),
        Fault.ADDITION: added > LONGEST_STRAY,
        Fault.DOUBT: is_unsure and (weakest < DOUBTFUL or (added > LONGEST_STRAY / 2 and added_share > 0.1)),
    }
    return {fault for fault, is_there in found.items() if is_there}


def stray_letters(words: Sequence[Word], attention: Weights) -> tuple[float, float]:
    """The letters in the worst stretch whose attention is below 1, and their share of all the letters.

    Letters count rather than words, because little words often have no counterpart.
    """
    sizes = np.array([0 if word.is_punctuation else len(word.text) for word in words])
    shortfalls = sizes * (1 - attention)
    letters = float(shortfalls[slice(*best_run(shortfalls.tolist()))].sum())
    return letters, letters / max(1, sizes.sum())


def merit_of(
    source: Sequence[Word], output: Sequence[Word], coverage: float, outputs: Sequence[Output]
) -> float:
    """Good coverage and a confident model count for a retry. Copying gives both, so it counts against."""
    log_probability = sum((each.score or 0) * len(each.ids) for each in outputs) / len(source)
    kept = {word.text for word in output}
    copied = sum(word.text in kept for word in source if word.text.isalpha()) / len(source)
    return min(coverage, SOUND) + 0.3 * log_probability - 0.5 * copied


def most_repeats(words: list[str]) -> int:
    """The most times that a phrase stands in a row. Two short words, as in "nous nous", are grammar."""
    lower = [word.lower() for word in words]
    if len(set(lower)) == len(lower):
        return 1
    numbers, most = np.array([hash(word) for word in lower]), 1
    for size in range(1, min(LONGEST_LOOP, len(lower) // 2) + 1):
        echoes = numbers[size:] == numbers[:-size]
        place = 0
        for is_echo, run in groupby(echoes.tolist()) if echoes.sum() >= size else ():
            length = len(list(run))
            if is_echo and not (size == length == 1 and len(lower[place]) <= 4):
                most = max(most, 1 + length // size)
            place += length
    return most


def phrases_in(words: list[str]) -> set[tuple[str, ...]]:
    """Each run of four words in lower case. Two languages share none by chance."""
    runs = (tuple(words[first : first + 4]) for first in range(len(words) - 3))
    return {run for run in runs if all(map(str.islower, run))}


def is_untranslated(source: list[str], output: list[str]) -> bool:
    """Names stay as they are, so words in lower case decide, if there are any."""
    kept = {word.lower() for word in output}
    words = [word for word in source if word.isalpha() and len(word) > 1 and not word.isupper()]
    ordinary = [word for word in words if word.islower()]
    if len(ordinary) >= 3:
        return sum(word in kept for word in ordinary) > 0.7 * len(ordinary)
    return bool(words) and all(word.lower() in kept for word in words)
