"""Keeps each number's amount and unit. "1,250" is over a thousand in English, and about one in German."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from minnlp.translation.words import CLEAR_LINK, Aligned, Word, join_words

# The mark between thousands, and the one before decimals.
SEPARATORS = {"en": (",", "."), "de": (".", ","), "ro": (".", ","), "fr": (" ", ",")}
LANGUAGES = ("en", "de", "fr", "ro")
# A row for each unit: its plural in those languages, and then its other spellings.
UNIT_ROWS = """
    feet Fuß pieds picioare foot ft pied picior
    inches Zoll pouces inci inch pouce țoli
    yards Yards yards iarzi yard yd verges
    miles Meilen milles mile meile mille
    metres Meter mètres metri metre meter meters metern mètre metru
    kilometres Kilometer kilomètres kilometri km kilometre kilometers kilometern kilomètre kilometru
    centimetres Zentimeter centimètres centimetri cm centimetre centimeters zentimetern
    pounds Pfund livres lire pound lb lbs livre
    ounces Unzen onces uncii ounce oz unze
    kilograms Kilogramm kilogrammes kilograme kg kilo kilos kilogram
    grams Gramm grammes grame gram
    gallons Gallonen gallons galoane gallon
    litres Liter litres litri litre liters litern litru
    acres Acres acres acri acre
    hectares Hektar hectares hectare ha
    Fahrenheit Fahrenheit Fahrenheit Fahrenheit
    Celsius Celsius Celsius Celsius
    dollars Dollar dollars dolari dollar dolar
    euros Euro euros euro eur
    million Millionen millions milioane milion mio
    billion Milliarden milliards miliarde milliard milliarde miliard mrd bn
    trillion Billionen billions trilioane
"""
UNITS = [row.split() for row in UNIT_ROWS.strip().splitlines()]
UNIT_OF = {spelling.lower(): unit for unit in UNITS for spelling in unit}
IMPERIAL = {"feet", "foot", "inches", "yards", "miles", "pounds", "ounces", "gallons", "acres"}
COMPOUND = re.compile("(Quadrat|Kubik|)(.*)")  # German joins these to the unit
LINKING_WORDS = ("de", "-")  # as in "300 de metri" and "a 12-mile walk"
SIGNS = {"$": "dol|usd", "€": "eur", "£": "pfund|livre|lir[eă]|gbp", "%": "pro[zc]ent|pour ?cent|la sută"}
LABELS = ("version", "v", "section", "chapter", "figure", "table", "release")


def digits_of(number: str) -> str:
    return re.sub(r"\D", "", number)


def amount_of(number: str, language: str) -> Decimal | None:
    """What a reader of the language takes a number for. None if it is not written in their way."""
    group, point = SEPARATORS[language]
    match = re.fullmatch(rf"(\d+|[1-9]\d{{0,2}}(?:[ {group}]\d{{3}})+)(?:[{point}](\d+))?", number)
    return Decimal(f"{digits_of(match[1])}.{match[2] or 0}") if match else None


def localise(number: str, source: str | None, target: str | None) -> str:
    if source not in SEPARATORS or target not in SEPARATORS or amount_of(number, source) is None:
        return number
    return number.translate(str.maketrans(*("".join(SEPARATORS[each]) for each in (source, target))))


def keep_amounts(words: Sequence[Word], aligned: Aligned, source: str | None, target: str | None) -> bool:
    """Correct the translation's separators and units. Return whether it has all the source's numbers."""
    unclaimed = [index for index, word in enumerate(aligned.words) if word.text[0].isdecimal()]
    has_all = True
    for place, word in enumerate(words):
        if not word.text[0].isdecimal():
            continue
        same = [index for index in unclaimed if digits_of(aligned.words[index].text) == digits_of(word.text)]
        if (index := aligned.likeliest(place, same)) is None:
            has_all &= is_reworded(words, place, aligned)
            continue
        unclaimed.remove(index)
        if source in SEPARATORS and target in SEPARATORS:
            aligned.rewrite(index, punctuate(words, place, aligned.words[index].text, source, target))
            keep_unit(words, unit_after(words, place), aligned, unit_after(aligned.words, index), target)
    if has_all and source == "en" and target in SEPARATORS:  # as in "square feet" and "three hundred feet"
        for place in (place for place, word in enumerate(words) if word.text.lower() in IMPERIAL):
            for index in np.flatnonzero(aligned.weights[:, place] > CLEAR_LINK).tolist():
                keep_unit(words, place, aligned, index, target)
    return has_all


def punctuate(words: Sequence[Word], place: int, written: str, source: str, target: str) -> str:
    number, before = words[place].text, words[place - 1].text if place else ""
    amount = amount_of(number, source)
    if amount is None:  # such as 1.2.3
        return number
    after = words[place + 1].text if place + 1 < len(words) else ""
    is_measure = before in SIGNS or after in ("%", "percent", "per") or unit_after(words, place) is not None
    # A version or a time, such as 3.11, can stay as it is: no reader takes it for another amount.
    may_be_label = "," not in number and amount_of(number, target) is None and not is_measure
    follows_name = before.lower() in LABELS or (place > 1 and before.istitle())
    if may_be_label and (follows_name or written == number):
        return number
    return written if number.isdecimal() else localise(number, source, target)


def loses_sign(words: Sequence[Word], aligned: Aligned) -> bool:
    """Is a currency or per cent sign neither in the translation nor spelled out there?"""
    signs = SIGNS.keys() & {word.text for word in words}
    written = join_words(aligned.words) if signs else ""
    return any(sign not in written and not re.search(SIGNS[sign], written, re.IGNORECASE) for sign in signs)


def unit_after(words: Sequence[Word], number: int) -> int | None:
    index = number + 1
    index += index < len(words) and words[index].text in LINKING_WORDS
    return index if index < len(words) and words[index].text.lower() in UNIT_OF else None


def keep_unit(
    words: Sequence[Word], place: int | None, aligned: Aligned, index: int | None, target: str
) -> None:
    """If the word that the source's unit became is another unit, or ends in one, write the right one."""
    if place is None or index is None:
        return
    unit, written = UNIT_OF[words[place].text.lower()], aligned.words[index].text
    stem, ending = ("", written) if written.lower() in UNIT_OF else COMPOUND.findall(written)[0]
    if UNIT_OF.get(ending.lower(), unit) is unit:
        return
    right = unit[LANGUAGES.index(target)]
    if words[place - 1].text == "1":
        singulars = (other for other in unit[len(LANGUAGES) :] if right.lower().startswith(other[:4]))
        right = next((singular.title() if right.istitle() else singular for singular in singulars), right)
    aligned.rewrite(index, stem + right.lower() if stem else right)


def is_reworded(words: Sequence[Word], place: int, aligned: Aligned) -> bool:
    """Is the number there in another form: "zehn" for 10, 17 for 5 p.m., '90 for 1990s, 10.30 for 10:30?"""
    digits, after = digits_of(words[place].text), "".join(word.text for word in words[place + 1 : place + 6])
    parts = {part.lstrip("0") for word in aligned.words for part in re.findall(r"\d+", word.text)}
    if all(part.lstrip("0") in parts for part in re.findall(r"\d+", words[place].text)) and (
        after.startswith(":") or (place and words[place - 1].text == ":") or re.match(r"(?i)[ap]\.?m", after)
    ):
        return True
    if len(digits) <= 4 and re.match(r"(?i)(:\d\d)?p\.?m", after):
        hour = int(re.split(r"\D", words[place].text)[0])
        return str(hour + 12) in parts
    if len(digits) == 4 and after.startswith("s"):
        return digits[2:].lstrip("0") in parts
    index = aligned.likeliest(place, range(len(aligned.words)))
    is_spelled_out = (
        index is not None and aligned.words[index].text.isalpha() and aligned.weights[index, place] > 0.4
    )
    return digits == "00" or (len(digits) <= 2 and is_spelled_out)
