"""What people call their columns."""

import re
from functools import cache

from minnlp.data.languages import CODES, NAMES
from minnlp.data.tables.rows import fold

SOURCE_NAMES = {"source", "input", "src"}
TARGET_NAMES = {"target", "output", "tgt", "trg"}
TASK_SOURCE_NAMES = {"article", "document", "question", "prompt", "original", "text"}
TASK_TARGET_NAMES = {"highlights", "summary", "answer", "completion", "translation"}
LABEL_NAMES = {"label", "labels", "class", "category", "topic", "sentiment", "target", "intent", "y"}
TEXT_NAMES = {"text", "title", "headline", "subject", "description", "content", "body", "sentence", "review"}
TEXT_NAMES |= {"message", "comment", "tweet", "document", "abstract", "question", "utterance"}
OTHER_NAMES = "id kategorie klasse inhalt catégorie classe texte categoría clase etiqueta texto categorie"
COMMON_NAMES = set(OTHER_NAMES.split()).union(
    SOURCE_NAMES, TARGET_NAMES, TASK_SOURCE_NAMES, TASK_TARGET_NAMES, LABEL_NAMES, TEXT_NAMES
)
REGION = re.compile(r"(?<=[a-z]{2})[-_]([A-Z]{2}|[A-Z][a-z]{3})$")  # or a script, as in deu_Latn


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", fold(name))


def is_named(name: str, words: set[str]) -> bool:
    return bool(words_of(name)) and words.issuperset(words_of(name))


def language_of(name: str, codes: dict[str, str] = CODES) -> str | None:
    """The code "ro" for "ro", "ro_RO", "translation.ro" or "Romanian text"; None for other names."""
    words = words_of(name)
    if len(words) > 1 and words[-2] in codes:
        words = words_of(REGION.sub("", name))
    found = {codes.get(word) for word in words if word not in COMMON_NAMES}
    return codes.get(fold(name)) or (found.pop() if len(found) == 1 else None)


def is_common_name(name: str, codes: dict[str, str] = CODES) -> bool:
    return is_named(name, COMMON_NAMES) or language_of(name, codes) is not None


def subjects_of(description: str) -> set[str]:
    """The languages and common names among its words: "de" and "text" for "Deutscher Text von 2020"."""
    codes, words = international_codes(), words_of(description)
    stems = {word[: len(word) - ending] for word in words for ending in (0, 1, 2)}
    # Shorter names, such as "it" and "fin", are everyday words too.
    return {
        codes.get(stem, stem) for stem in stems if len(stem) > 3 and (stem in codes or stem in COMMON_NAMES)
    }


@cache
def international_codes() -> dict[str, str]:
    """`CODES` with three-letter codes and with names in other languages: deu, Deutsch, allemand."""
    from babel.core import Locale, get_global  # its tables take a moment to load

    aliases = get_global("language_aliases")
    ours = {aliases.get(code, code) if len(code) == 3 else code: code for code in NAMES}
    codes = {alias: ours[code] for alias, code in aliases.items() if code in ours and len(alias) == 3}
    for names in (Locale.parse(code).languages for code in ours):
        codes |= {fold(names[code]): ours[code] for code in ours if code in names}
    return codes | CODES
