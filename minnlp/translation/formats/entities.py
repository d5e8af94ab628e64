"""Character references such as `&amp;`, which HTML, Markdown and WebVTT share.

Most are markup, which comes back as it is. Those inside words are decoded, because the model must read
`caf&eacute;` as one word, and a translation then spells these characters in the same way.
"""

import html
import re
import string
from collections.abc import Iterable

from minnlp.translation.formats.wrapping import Item, Text

ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
LIKE_LETTERS = "'’‘“”\N{SOFT HYPHEN}"  # inside words, or written in another way in each language


def decode_letters(text: str) -> str:
    return ENTITY.sub(lambda entity: html.unescape(entity[0]) if is_letter(entity[0]) else entity[0], text)


def is_letter(entity: str) -> bool:
    character = html.unescape(entity)
    return len(character) == 1 and (character.isalpha() or character in LIKE_LETTERS)


def spellings_in(items: Iterable[Item]) -> dict[int, str]:
    """A table for `str.translate`, from the letters that were decoded back to their entities."""
    entities = (entity for item in items if isinstance(item, Text) for entity in ENTITY.findall(item.raw))
    letters = {html.unescape(entity): entity for entity in entities if is_letter(entity)}
    # Entities and escapes are themselves made of ASCII letters, so those stay plain.
    return {ord(letter): entity for letter, entity in letters.items() if letter not in string.ascii_letters}
