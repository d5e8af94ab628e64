"""In a menu's label, GTK marks the letter of its keyboard shortcut with `_` and Qt with `&`: "Save _As"."""

import re

MARK = re.compile(r"(?:(?<!\S)|\b[A-Z][a-z]*)(?P<mark>[_&])(?P<key>[A-Za-z])(?!\w*[;(])")
LONGEST_LABEL = 80


def mark_in(label: str) -> re.Match[str] | None:
    looks_like_label = len(label) <= LONGEST_LABEL and label.lstrip("_&")[:1].isupper()
    found = MARK.search(label) if looks_like_label else None
    is_name = found and found[0][0].isupper() and found["key"].isupper()  # such as Q&A
    return found if found and not is_name and label.count(found["mark"]) == 1 else None


def without_mark(label: str) -> str:
    """The label as the model should read it."""
    found = mark_in(label)
    return label.replace(found["mark"], "") if found else label


def with_mark_of(label: str, translation: str) -> str:
    """Mark the same letter in the translation, or failing that its first one, but none in a placeholder."""
    if not (found := mark_in(label)):
        return translation
    if translation == without_mark(label):
        return label
    words = re.finditer(r"(?<!\S)[^\W\d_]+", translation)
    places = [place for word in words for place in range(*word.span())]
    same = [place for place in places if translation[place].lower() == found["key"].lower()]
    if not places:
        return translation
    place = (same or places)[0]
    return translation[:place] + found["mark"] + translation[place:]
