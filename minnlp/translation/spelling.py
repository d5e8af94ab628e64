"""Restores the letters of Romanian, German and French that T5's vocabulary lacks.

The model knows where such a letter goes, and writes the unknown token there. The letters round the
gap say which it is, by a table that scripts/learn_spelling.py makes from public word frequencies.
"""

import re
from functools import cache
from pathlib import Path
from typing import Any

from minnlp.data.files import read_json
from minnlp.translation.alphabet import GAP

MISSING_LETTERS = {"ro": "ĂÂȘȚ", "de": "ÄÖ", "fr": "æëïœÀÂÆÇÈÊËÏÔŒÙÛ"}
TABLES = Path(__file__).with_name("spelling.json")
REACHES = [
    (1, 0),
    (1, 1),
    (1, 2),
    (2, 2),
    (2, 3),
    (3, 4),
    (4, 6),
]  # letters seen to the left and to the right
COMMA_BELOW = dict(zip("şţŞŢ", "șțȘȚ", strict=True))


def standardise(text: str, language: str | None) -> str:
    """Romanian has a comma under ș and ț. Old fonts, and so much of T5's training text, used a cedilla."""
    for cedilla, comma in COMMA_BELOW.items() if language == "ro" else ():
        text = text.replace(cedilla, comma)
    return text


def contexts(word: str, gap: int) -> list[str]:
    """Ever wider views of the gap at word[gap], such as "^_", "^_e", "^_ef". ^ and $ are the word's ends."""
    before, after = "^" + word[:gap].lower(), word[gap + 1 :].lower() + "$"
    return [f"{before[-left:]}_{after[:right]}".replace(GAP, "?") for left, right in REACHES]


@cache
def tables() -> dict[str, Any]:
    return read_json(TABLES)


def respell(word: str, language: str | None, starts_sentence: bool) -> str:
    """The word with its gaps filled. Gaps that no missing letter would explain are left."""
    if language not in MISSING_LETTERS or (word == GAP and not (language == "fr" and starts_sentence)):
        return word  # the only such letter that is a word by itself is the French À
    in_capitals = word.isupper() and len(word) > 2
    table = tables()[language]["capitals" if in_capitals else "ordinary"]

    def fill(gap: re.Match[str]) -> str:
        letters = next((table[seen] for seen in reversed(contexts(word, gap.start())) if seen in table), GAP)
        # Most of these letters are missing only as capitals, so a gap must have been one.
        needs_capital = starts_sentence or letters[0] not in MISSING_LETTERS[language]
        if in_capitals:
            return letters.upper()
        return letters.capitalize() if gap.start() == 0 and needs_capital else letters

    return re.sub(GAP, fill, word)
