"""The model sees each protected piece as a short name, such as XY, which it copies to the right place."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

from minnlp.translation.checks import Fault
from minnlp.translation.protect import Protected
from minnlp.translation.words import Aligned, Word

# Letters survive better than X1 and X2 do, and cannot be taken for the sentence's own numbers.
NAMES = ["".join(letters) for letters in product("XQZJKVWYGHF", "YZQKWJVHBDFGNRTCMPSL")]
NUMBERS = [str(number) for number in (17, 14, 13, 16, 19, 18, 15, *range(113, 120), *range(213, 220))]
LIKE_MARKS = (set("-–—"), set('"“”„«»'))
SURE_LINK = 0.4  # enough to overwrite a word of the translation


def substitute(words: Sequence[Word], masks: Mapping[str, Protected], numbers_too: bool) -> list[Word]:
    """The words with a stand-in for each mask, and with `numbers_too`, a name for each number."""
    if not (masks or numbers_too):
        return list(words)
    sentence = " ".join(word.text for word in words)
    names, numbers = ((each for each in stock if each not in sentence) for stock in (NAMES, NUMBERS))
    reading: list[Word] = []
    follows_stand_in = False
    for place, (space, text) in enumerate(words):
        protected = masks.get(text)
        is_stand_in = protected is not None or (numbers_too and text[0].isdecimal())
        if is_stand_in:
            number = next(numbers, None) if protected and protected.is_number and not numbers_too else None
            number = "1" if number and counts_one([*reading, *words[place:]], place) else number
            text = (protected and protected.reading) or number or next(names, "X")
        if (is_stand_in or follows_stand_in) and reading and would_merge(reading, text):
            space = " "
        reading.append(Word(space, text))
        follows_stand_in = is_stand_in
    return reading


def counts_one(words: Sequence[Word], place: int) -> bool:
    """Is this the singular form of a message, as "%d new file" is?"""
    following = [word.text for word in words[place + 1 : place + 4] if word.space]
    is_taken = any(word.text == "1" for word in words)
    return (
        bool(following)
        and following[0].islower()
        and not is_taken
        and not any(text.endswith("s") for text in following)
    )


def would_merge(words: Sequence[Word], text: str) -> bool:
    return (words[-1].text[-1] + text[0]).isalnum() or (words[-1].text in ".," and text.isdecimal())


def restore(
    reading: Sequence[Word], source: Sequence[Word], masks: Mapping[str, Protected], aligned: Aligned
) -> set[Fault]:
    """Put each original into the translation exactly once, whatever the model did with its stand-in."""
    originals = [word.text for word in source]
    places = [
        place
        for place, original in enumerate(originals)
        if original in masks or (original[0].isdecimal() and not reading[place].text[0].isdecimal())
    ]
    if not places:
        return set()
    faults: set[Fault] = set()
    lost = []
    for place in places:
        name = reading[place].text
        copies = [index for index, word in enumerate(aligned.words) if is_alike(word.text, name)]
        if (index := aligned.likeliest(place, copies)) is None:
            lost.append(place)
            continue
        aligned.rewrite(index, originals[place])
        aligned.weights[index], aligned.weights[:, place] = 0, 0
        aligned.weights[index, place] = 1
        if len(name) > 1 and len(copies) > 1:
            aligned.delete([copy for copy in copies if copy != index])
            faults.add(Fault.DOUBT)
    for place in lost:
        is_sure = put_back(place, reading, originals, masks, aligned)
        protected = masks.get(originals[place])
        if not (is_sure or (protected and (protected.is_symbol or protected.reading))):
            faults.add(Fault.PLACEHOLDER)
    close_gaps(source, masks, aligned)
    return faults | keep_order(
        [text for text in originals if text in masks and masks[text].is_positional], aligned
    )


def is_alike(written: str, name: str) -> bool:
    """The model writes its own language's dashes and quotation marks."""
    return written == name or any(written in marks and name in marks for marks in LIKE_MARKS)


def put_back(
    place: int,
    reading: Sequence[Word],
    originals: Sequence[str],
    masks: Mapping[str, Protected],
    aligned: Aligned,
) -> bool:
    """Find a place for a piece whose stand-in is gone. Return whether the alignment clearly shows it."""
    free = [
        index for index, word in enumerate(aligned.words) if word.text not in masks and word.text.isalpha()
    ]
    index, name = aligned.likeliest(place, free), reading[place].text
    if (
        index is not None
        and aligned.weights[index, place] > SURE_LINK
        and aligned.weights[index].argmax() == place
    ):
        written = aligned.words[index].text
        if name in written:  # it took an ending
            before, _, after = written.partition(name)
            space = aligned.words[index].space
            aligned.delete([index])
            for offset, text in enumerate(filter(None, [before, originals[place], after])):
                aligned.insert(index + offset, Word("" if offset else space, text), place)
            return True
        if len(name) == 1 or name.isdecimal() or written.isupper():  # "und" for "&", or a misspelt stand-in
            aligned.rewrite(index, originals[place])
            return True
    if place == 0 or not aligned.words:
        index = 0
        aligned.words[:1] = [word._replace(space=" ") for word in aligned.words[:1]]
    else:
        index = (aligned.likeliest(place - 1, range(len(aligned.words))) or 0) + 1
    aligned.insert(index, Word(reading[place].space, originals[place]), place)
    return False


def close_gaps(source: Sequence[Word], masks: Mapping[str, Protected], aligned: Aligned) -> None:
    """What touched a protected piece in the source, as in "~5" and "%s/%s", touches it again."""
    touching = {
        (left.text, right.text)
        for left, right in pairwise(source)
        if not right.space and (left.text in masks or right.text in masks) and right.text not in ":;!?"
    }
    for index, (left, right) in enumerate(pairwise(list(aligned.words)), start=1):
        if (left.text, right.text) in touching or (left.text in masks and right.text in ".,"):
            aligned.words[index] = Word("", right.text)


def keep_order(positional: list[str], aligned: Aligned) -> set[Fault]:
    places = [index for index, word in enumerate(aligned.words) if word.text in positional]
    if [aligned.words[index].text for index in places] == positional:
        return set()
    for index, mask in zip(places, positional, strict=True):
        aligned.rewrite(index, mask)
    return {Fault.ORDER}
