"""Tells the layouts of tagged files from each other, and from raw text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from minnlp.data.tables.header import MAX_TITLE_ROWS
from minnlp.data.tables.json_records import JSON_OBJECT
from minnlp.data.tables.rows import SAMPLE_ROWS
from minnlp.data.tagged.cells import TABBED_CELL, TOKEN, cells_of
from minnlp.data.tagged.conll import COLUMNS, declared_columns

WORD_NAMES = ("form", "word", "words", "token", "tokens")
HEADER_NAMES = {*COLUMNS, *WORD_NAMES, "sentence", "tag", "tags", "label", "labels", "pos", "chunk", "ner"}
SEPARATORS = (", ", "; ", ",", ";")
CONLLU_ROW = re.compile(r" *\d+([-.]\d+)?( *(\t[^\t]*){9}|( +\S+){5} +[\d_]+( +\S+){2} +(_|\S+=\S+) *$)")
SLASHED = re.compile(r"(?!.*://).+/[^/\d][^/]*")
TAG = re.compile(r"[A-Z][A-Z\d$|+_-]*|[BIESLU]-.+")
ONE_WORD_SENTENCE = re.compile(r"\w{4}[.!?]$")


def tagged_format(lines: Sequence[str]) -> str:
    """One of "conllu", "columns", "slashes", "json" and "text". A few malformed lines make no difference."""
    sample = sample_of(lines)
    if declared_columns(lines) or most(map(CONLLU_ROW.match, sample)):
        return "conllu"
    if most(map(JSON_OBJECT.match, sample)):
        return "json"
    separator = find_separator(lines)
    separated = (list(filter(None, cells_of(line, separator))) for line in sample)
    if separator and (find_header(lines, separator)[1] or has_tag_column(list(filter(None, separated)))):
        return "columns"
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


def find_separator(lines: Sequence[str]) -> str | None:
    """What divides the columns of a file that a spreadsheet or pandas saved. None is any tabs or spaces."""
    sample = [line for line in sample_of(lines) if line.strip(",; ")]
    if most("\t" in line for line in sample):  # only a header tells an empty first cell from an indent
        has_empty_cells = any(line.startswith("\t") for line in sample) and find_header(lines, "\t")[1]
        return "\t" if has_empty_cells else None
    for separator in SEPARATORS:
        if most(separator in line for line in sample) and (
            find_header(lines, separator)[1]
            or most(" " not in "".join(cells_of(line, separator)) for line in sample)
        ):
            return separator
    return None


def find_header(lines: Sequence[str], separator: str | None) -> tuple[int, list[str]]:
    """The index of the line below a header with familiar names, and its cells; 0 and none if there is none.

    What stands above a header is a title, unless it has a tag that the lines below have too.
    """
    for index, line in enumerate(lines[: MAX_TITLE_ROWS + 1]):
        cells = cells_of(line, separator)
        names = [column_name(cell) for cell in cells if cell]
        familiar = HEADER_NAMES.intersection(names)
        if len(familiar) > 1 and 2 * len(familiar) > len(names) and not line.lstrip().startswith("# "):
            rows = [cells_of(line, separator) for line in lines[:SAMPLE_ROWS]]
            last = max(column for column, cell in enumerate(cells) if cell)
            above, below = (
                {row[last] for row in part if len(row) == len(cells)}
                for part in (rows[:index], rows[index + 1 :])
            )
            return (0, []) if (above & below) - {""} else (index + 1, cells)
    return 0, []


def column_name(cell: str) -> str:
    """As "sentence" is the name in "Sentence #" and "sentence_id", and "ner" in "ner_tags"."""
    name = re.sub(r"[ _](#|id|idx|no|tags?)$", "", cell.lower())
    return "id" if name in WORD_NAMES and name != cell.lower() else {"sent": "sentence"}.get(name, name)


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
