"""Character references such as `&amp;`, which HTML, Markdown and WebVTT share.

Most stay in the prose, where the translator protects them. Those inside words are decoded, because the
model must read `caf&eacute;` as one word, and a translation then spells these characters the same way.
"""

import html
import re
from collections.abc import Iterable

from minnlp.translation.formats.wrapping import Item, Text

ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
ENTITY_OR_SPECIAL = re.compile(rf"{ENTITY.pattern}|[&<>]")
WITHIN_WORDS = ("'", "’", "\N{SOFT HYPHEN}")


def decode_letters(text: str) -> str:
    return ENTITY.sub(lambda entity: letter_of(entity[0]) or entity[0], text)


def letter_of(entity: str) -> str | None:
    character = html.unescape(entity)
    return character if len(character) == 1 and (character.isalpha() or character in WITHIN_WORDS) else None


def spellings_in(items: Iterable[Item]) -> dict[int, str]:
    """A table for `str.translate`, from the letters that were decoded back to their entities."""
    entities = (entity for item in items if isinstance(item, Text) for entity in ENTITY.findall(item.raw))
    return {
        ord(letter): entity for entity in entities if (letter := letter_of(entity)) and not is_plain(letter)
    }


def is_plain(letter: str) -> bool:
    """Such a letter needs no entity, and other entities are made of it."""
    return letter.isascii() and letter.isalpha()


def escape(prose: str) -> str:
    """Escape `<`, `>` and `&`, but not the `&` of an entity."""
    return ENTITY_OR_SPECIAL.sub(
        lambda found: found[0] if len(found[0]) > 1 else html.escape(found[0]), prose
    )
