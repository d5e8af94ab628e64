"""Tells the layouts of tagged files from each other, and from raw text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from minnlp.data.tables.rows import SAMPLE_ROWS
from minnlp.data.tagged.conll import declared_columns

TOKEN = re.compile(r"[^ \t]+")  # a no-break space is part of its word
TABBED_CELL = re.compile(r"[^ \t]++(?: ++[^ \t]++)*+")
CONLLU_ROW = re.compile(r" *\d+([-.]\d+)?( *(\t[^\t]*){9}|( +\S+){5} +[\d_]+( +\S+){2} +(_|\S+=\S+) *$)")
SLASHED = re.compile(r"(?!.*://).+/[^/\d][^/]*")
TAG = re.compile(r"[A-Z][A-Z\d$|+_-]*|[BIESLU]-.+")
ONE_WORD_SENTENCE = re.compile(r"\w{4}[.!?]$")


def tagged_format(lines: Sequence[str]) -> str:
    """One of "conllu", "columns", "slashes" and "text". A few malformed lines do not change the answer."""
    sample = sample_of(lines)
    if declared_columns(lines) or most(map(CONLLU_ROW.match, sample)):
        return "conllu"
    rows = [TOKEN.findall(line) for line in sample]
    if has_slashed_tags([token for row in rows for token in row]):
        return "slashes"
    if most(map(is_tabbed_word, sample)) or has_tag_column(rows) or is_word_list(lines, rows):
        return "columns"
    return "text"


def sample_of(lines: Sequence[str]) -> list[str]:
    """The first lines that are neither blank nor perhaps a comment."""
    filled = (line for line in lines if line.strip() and not line.lstrip().startswith("# "))
    return list(islice(filled, SAMPLE_ROWS))


def cell_pattern(line: str) -> re.Pattern[str]:
    """Between tabs, a word may hold spaces."""
    return TABBED_CELL if "\t" in line.strip(" \t") else TOKEN


def cells_of(line: str) -> list[str]:
    return cell_pattern(line).findall(line)


def most(answers: Iterable[object]) -> bool:
    counts = Counter(map(bool, answers))
    return counts[True] > counts[False]


def has_slashed_tags(tokens: list[str]) -> bool:
    """A few words such as and/or are text. Tags in lower case, as in the Brown corpus, need more proof."""
    if len(tokens) < 2 or not most(map(SLASHED.fullmatch, tokens)):
        return False
    return len(tokens) >= 10 or most(TAG.fullmatch(token.rpartition("/")[2]) for token in tokens)


def is_tabbed_word(line: str) -> bool:
    cells = TABBED_CELL.findall(line)
    return len(cells) > 1 and " " not in cells[0] + cells[-1]


def has_tag_column(rows: list[list[str]]) -> bool:
    """Lines of equal width that end in tags. Text in capitals looks the same, but its ends do not recur."""
    if len(rows) < 2:
        return False
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width == 1 or not most(len(row) == width and TAG.fullmatch(row[-1]) for row in rows):
        return False
    return 2 * len({row[-1] for row in rows}) < len(rows) or not most(row[0].isupper() for row in rows)


def is_word_list(lines: Sequence[str], rows: list[list[str]]) -> bool:
    """A word on each line, with no tags yet."""
    run_on = any(line.strip() and following.strip() for line, following in pairwise(lines))
    return (
        run_on
        and all(len(row) == 1 for row in rows)
        and most(not ONE_WORD_SENTENCE.search(w) for (w,) in rows)
    )
