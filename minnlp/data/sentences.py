"""Cuts text into sentences. T5 and the taggers learned from one at a time, and T5 drops the rest."""

import re
from collections.abc import Iterator

LONGEST = 400  # characters, about 100 tokens; T5 starts to skip and repeat beyond that


def word_set(words: str) -> set[str]:
    return set(words.split())


# A name or an example always follows these, so they never end a sentence.
LEADING = word_set("""
    Mr Mrs Ms Messrs Dr dr Prof prof Rev Fr Hon Gen Col Lt Sgt Capt Cpl Maj Adm Det Insp Supt Gov Sen
    Rep Pres Mt Fig Figs Eq Asst asst vs v cf e.g i.e viz Dl dl Dna dna Mme Mlle Hr z.B bzw
""")
# These may end a sentence too. So may initials and dotted forms such as U.S. and p.m.
ABBREVIATIONS = word_set("""
    Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Mon Tue Tues Wed Thu Thurs Fri St Ave Rd Blvd Jr Sr
    Inc Ltd Corp Co Bros Dept Univ Calif Fla Ph.D etc al approx ca est ft lb lbs oz sq str usw
    max min avg dept govt misc incl excl esp appt apt mgr hr hrs mins sec secs yr yrs qty temp ref resp pkg
""")
BEFORE_NUMBERS = word_set("""
    no nos nr p pp vol fig figs ch art sec eq tel ext alin
""")
# Capitalised, these are rarely names, so they show that a new sentence has begun.
OPENERS = word_set("""
    A After All Also Although An And Are As At Because Before But By Can Did Do Does For From He Her
    Here His How However I If In Is It Its Let Many Meanwhile Most My No Not Now On One Our Please She
    Since So Some Thank Thanks That The Their Then There These They This Those To Today We What When
    Where While Who Why With Yes You Your
""")

HARD_BREAK = re.compile(r"[^\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")  # matches what lies between them
STOP = re.compile(r"""(?P<word>[\w.]*?)(?P<marks>[.!?…]+)(?P<closers>["'”’“»)\]]*)$""")
PAUSES = [r"[;:]\s", r"\s[-–—]\s", r",\s", r"\s(?=(?:and|but|because|while|so|which|when|then)\s)", r"\s"]


def sentence_spans(text: str, language: str | None = "en") -> Iterator[tuple[int, int]]:
    """The start and end of each piece to translate. Only white space lies between them."""
    for start, end in whole_sentence_spans(text, language):
        yield from shorten(text, start, end)


def whole_sentence_spans(text: str, language: str | None = "en") -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, however long."""
    for stretch in HARD_BREAK.finditer(text):
        words = list(re.compile(r"\S+").finditer(text, *stretch.span()))
        first = 0
        for index, word in enumerate(words):
            following = words[index + 1][0] if index + 1 < len(words) else None
            is_cased = text[words[first].start()].isupper()
            if following is None or ends_sentence(word[0], following, index == first, language, is_cased):
                yield words[first].start(), word.end()
                first = index + 1


def ends_sentence(
    word: str, following: str, is_first: bool, language: str | None, is_cased: bool = False
) -> bool:
    """`is_cased` says that this sentence began with a capital, so that the next one should too."""
    if word[-1].isalnum() or not (stop := STOP.search(word[-30:])):
        return False
    next_word = re.search(r"\w+", following)
    if next_word is None:  # a dash or an emoji, but not a closing quote or more dots
        return following[0] not in ".!?…\"'”’»)]" and stop["word"] not in LEADING | ABBREVIATIONS
    stem, starts_lower = stop["word"], next_word[0][0].islower()
    if starts_lower and (stop["closers"] or stop["marks"].endswith(("..", "…"))):
        return False  # "Why?" he asked.
    if stop["marks"] != ".":
        return True
    if stem in LEADING or (stem.lower() in BEFORE_NUMBERS and next_word[0][0].isdigit()):
        return False
    if is_first and re.fullmatch(r"[\d.]+|\w", stem):
        return False  # the number of a list item
    is_ordinal = language == "de" and stem.isdigit() and len(stem) <= 2
    if stem in ABBREVIATIONS or is_ordinal or re.fullmatch(r"([^\W\d]\.)*[^\W\d]", stem):
        return next_word[0] in OPENERS and not following.endswith(".")
    may_be_abbreviation = (
        is_cased and starts_lower and ("." in stem or (stem.isalpha() and 3 <= len(stem) <= 5))
    )
    return not may_be_abbreviation or next_word[0].capitalize() in OPENERS


def shorten(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut an over-long sentence at its strongest pauses. A word that is too long stays whole."""
    limit = LONGEST
    while end - start > limit:
        limit = LONGEST // 2  # what comes without full stops is safer in smaller pieces
        cut = best_pause(text, start, end, limit)
        yield start, start + len(text[start:cut].rstrip())
        start = cut
        while start < end and text[start].isspace():
            start += 1
    if start < end:
        yield start, end


def best_pause(text: str, start: int, end: int, limit: int) -> int:
    for pause in PAUSES:
        earliest = start if pause == PAUSES[-1] else start + limit // 4
        if found := list(re.compile(pause).finditer(text, earliest, min(start + limit, end - limit // 8))):
            return found[-1].end()
    space = re.compile(r"\s").search(text, start, end)
    return space.end() if space else end
