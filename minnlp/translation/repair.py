"""Puts back into a translation what the vocabulary could not carry.

T5 copies an unknown token from the source to its place in the output. Each gap in the output is
matched to the source's gap with the most similar neighbours; those left over are missing letters.
"""

import re
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from minnlp.translation.alphabet import GAP, WORD, Fitted
from minnlp.translation.spelling import respell, standardise

REACH = 6  # characters compared on each side of a gap
WORD_WITH_GAPS = re.compile(rf"(?:[^\W\d_]|{GAP})+")


class Gap(NamedTuple):
    before: str  # reversed, so that both sides start at the gap
    after: str

    @property
    def touches_letters(self) -> tuple[bool, bool]:
        return self.before[:1].isalpha(), self.after[:1].isalpha()


def find_gaps(text: str) -> list[Gap]:
    padded = f" {text} "
    places = [match.start() for match in re.finditer(GAP, padded)]
    return [Gap(padded[max(0, at - REACH) : at][::-1], padded[at + 1 : at + 1 + REACH]) for at in places]


def similarity(content: str, source: Gap, output: Gap) -> int:
    """How well the source's gap, which holds `content`, fits the output's. Zero rules it out."""
    shared = [sum(takewhile(bool, map(eq, *sides))) for sides in zip(source, output, strict=True)]
    same_shape = source.touches_letters == output.touches_letters
    if content.isalpha() and any(source.touches_letters):  # part of a word goes only into that word
        is_same_word = any(
            count and touches for count, touches in zip(shared, source.touches_letters, strict=True)
        )
        return 2 + sum(shared) if same_shape and is_same_word else 0
    if not same_shape and output.touches_letters[1] and not any(source.touches_letters):
        return 0  # a symbol that stood alone is not the first letter of a word
    return 1 + same_shape + sum(shared)


def match_gaps(source: Fitted, output: str) -> dict[int, int]:
    """Output gap → source gap, best fits first. Equal fits keep their order."""
    fits = [
        (-similarity(source.gaps[s], source_gap, output_gap), s, o)
        for s, source_gap in enumerate(find_gaps(source.text))
        for o, output_gap in enumerate(find_gaps(output))
    ]
    matched: dict[int, int] = {}
    for fit, s, o in sorted(fits):
        if fit and o not in matched and s not in matched.values():
            matched[o] = s
    return matched


def repair(source: Fitted, output: str, language: str | None) -> tuple[str, list[str]]:
    """The finished translation, and notes on anything that is lost."""
    output = standardise(output.strip(), language)
    if not (source.gaps or source.folded or GAP in output):
        return output, []
    matched = match_gaps(source, output)
    # Carried text goes in last, so that nothing below can alter it. Until then it is a numbered mark.
    numbers = iter(range(len(output)))
    output = re.sub(GAP, lambda _: mark(matched[o]) if (o := next(numbers)) in matched else GAP, output)

    def finish_word(word: re.Match[str]) -> str:
        if GAP not in word[0]:
            return source.folded.get(word[0], word[0])
        starts_sentence = not re.search(r"\w", re.split(r"[.!?:«\"“]", word.string[: word.start()])[-1])
        return respell(word[0], language, starts_sentence)

    output, notes = WORD_WITH_GAPS.sub(finish_word, output), []
    if GAP in output:
        notes.append("the model wrote a character that its vocabulary lacks, and it is left out")
        output = re.sub(rf"(?<!\S){GAP}+ |{GAP}", "", output)
    for number, content in enumerate(source.gaps):
        if number not in matched.values():
            output = place_dropped(source.text, number, output)
        if mark(number) not in output:
            notes.append(f"found no place for {content!r} in the translation")
    names = [name for name in source.folded.values() if name[0].isupper() and name not in output]
    notes += [
        f"{name!r} is spelled differently in the translation"
        for name in names
        if is_mid_sentence(name, source)
    ]
    return re.sub("\0(\\d+)\0", lambda found: source.gaps[int(found[1])], output), notes


def mark(number: int) -> str:
    return f"\0{number}\0"


def is_mid_sentence(word: str, source: Fitted) -> bool:
    return source.folded.get(WORD.findall(source.text)[0]) != word


def place_dropped(source: str, number: int, output: str) -> str:
    """Mark the place of a gap that the model skipped: beside the word that it touched, or at its edge."""
    parts = source.split(GAP)
    before, after = GAP.join(parts[: number + 1]), GAP.join(parts[number + 1 :])
    left, right = re.findall(r"\w*$", before)[0], re.findall(r"^\w*", after)[0]
    if (left or right) and (found := re.search(rf"(?<![\w\0]){left}(){right}(?![\w\0])", output)):
        return output[: found.start(1)] + mark(number) + output[found.start(1) :]
    if not re.search(r"\w", before):
        return mark(number) + " " * after.startswith(" ") + output
    if not re.search(r"\w", after):
        return output + " " * before.endswith(" ") + mark(number)
    return output
