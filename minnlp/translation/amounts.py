"""Keeps each number's amount and unit. "1,250" is over a thousand in English, and about one in German."""

import re
from collections.abc import Sequence
from decimal import Decimal

from minnlp.translation.words import Aligned, Word, join_words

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


def keep_amounts(
    words: Sequence[Word], aligned: Aligned, source: str | None, target: str | None
) -> list[int]:
    """Correct the translation's separators and units. Return the source's numbers that it lacks."""
    unclaimed = [index for index, word in enumerate(aligned.words) if word.text[0].isdecimal()]
    lost = []
    for place, word in enumerate(words):
        if not word.text[0].isdecimal():
            continue
        same = [index for index in unclaimed if digits_of(aligned.words[index].text) == digits_of(word.text)]
        if (index := aligned.likeliest(place, same)) is None:
            lost += [] if is_reworded(words, place, aligned) else [place]
            continue
        unclaimed.remove(index)
        if source in SEPARATORS and target in SEPARATORS:
            aligned.rewrite(index, punctuate(words, place, aligned.words[index].text, source, target))
            keep_unit(words, place, aligned, index, target)
    return lost


def punctuate(words: Sequence[Word], place: int, written: str, source: str, target: str) -> str:
    number, before = words[place].text, words[place - 1].text if place else ""
    amount = amount_of(number, source)
    is_label = "," not in number and (before.lower() in LABELS or (place > 1 and before.istitle()))
    if amount is None or (is_label and "." in number):  # 1.2.3, or the 3.11 of "Python 3.11"
        return number
    is_measure = before in SIGNS or unit_after(words, place) is not None
    may_be_label = (
        written == number and amount_of(number, target) is None and "," not in number and not is_measure
    )
    return (
        written if may_be_label or amount_of(written, target) == amount else localise(number, source, target)
    )


def loses_sign(words: Sequence[Word], aligned: Aligned) -> bool:
    """Is a currency or per cent sign neither in the translation nor spelled out there?"""
    signs = SIGNS.keys() & {word.text for word in words}
    written = join_words(aligned.words) if signs else ""
    return any(sign not in written and not re.search(SIGNS[sign], written, re.IGNORECASE) for sign in signs)


def unit_after(words: Sequence[Word], number: int) -> int | None:
    index = number + 1
    index += index < len(words) and words[index].text in LINKING_WORDS
    return index if index < len(words) and words[index].text.lower() in UNIT_OF else None


def keep_unit(words: Sequence[Word], place: int, aligned: Aligned, index: int, target: str) -> None:
    given, written = unit_after(words, place), unit_after(aligned.words, index)
    if given is not None and written is not None:
        unit = UNIT_OF[words[given].text.lower()]
        if UNIT_OF[aligned.words[written].text.lower()] is not unit:
            aligned.rewrite(written, unit[LANGUAGES.index(target)])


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
