"""What the training file says of syntax. The network learns to predict it, and never reads it.

A few thousand predicates teach little about sentence structure, and the same sentences' trees teach more.
"""

from collections.abc import Sequence
from typing import NamedTuple

from minnlp.data.propositions import RoleSentence
from minnlp.data.tagged.conll import COLUMNS, EMPTY

CORE_RELATIONS = ("nsubj", "obj")


class Syntax(NamedTuple):
    """Of one word."""

    upos: str
    form: str  # its XPOS and features
    relation: str  # to its head
    head: int | None  # among the sentence's words, from 0; -1 for the root


WORD_LABELS = ("upos", "form", "relation")


def read_syntax(sentence: RoleSentence, lines: Sequence[str]) -> list[Syntax]:
    rows = (dict(zip(COLUMNS, lines[number - 1].split("\t"), strict=False)) for number in sentence.lines)
    return [
        Syntax(
            row["upos"],
            EMPTY if row["xpos"] == row["feats"] == EMPTY else f"{row['xpos']} {row['feats']}",
            row["deprel"],
            int(row["head"]) - 1 if row["head"].isdecimal() and len(row["head"]) < 9 else None,
        )
        for row in rows
    ]


def tree_relation(words: list[Syntax], predicate: int, index: int) -> str:
    """How the word at `index` stands to the predicate in the tree."""
    word, own = words[index], words[predicate]
    if word.head is None or own.head is None:
        return EMPTY
    if index == predicate:
        return f"itself {word.relation}"
    if word.head == predicate:
        return f"child {word.relation}"
    if own.head == index:
        return "parent"
    if word.head == own.head:
        return f"sibling {word.relation}" if word.relation.startswith(CORE_RELATIONS) else "sibling"
    return "grandchild" if 0 <= word.head < len(words) and words[word.head].head == predicate else "other"
