"""Tagged sentences from CoNLL-U, column files, word/TAG lines and JSON, and the same file with new tags."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from minnlp.data.tables import JSON_SUFFIXES, PARQUET_SUFFIXES, has_suffix
from minnlp.data.tagged.columns import Columns
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.tagged.detection import tagged_format
from minnlp.data.tagged.json_lines import JsonLines, as_json_lines
from minnlp.data.tagged.layouts import Conllu, Layout, Slashes, Word
from minnlp.data.tagged.raw_text import text_to_conllu
from minnlp.data.tagged.words import Conventions, learn_conventions
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError, require

LAYOUTS: dict[str, Callable[..., Layout]] = {
    "conllu": Conllu,
    "columns": Columns,
    "slashes": Slashes,
    "json": JsonLines,
}
FORMATS = (*LAYOUTS, "text")
EXPECTED = "CoNLL-U, word/TAG lines, JSON Lines, or a word and its tag on each line"


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words and their tags."""

    words: list[str]
    tags: list[str]  # "_" where the file has none
    lines: list[int]  # where each word stands, from 1


@dataclass(frozen=True)
class TaggedFile:
    """A file's sentences, with its lines, so that it can be written again with other tags."""

    name: str
    format: str
    sentences: list[Sentence]
    lines: Sequence[str]
    layout: Layout

    def conventions(self) -> Conventions:
        """How this file cuts words, so that raw text can be cut in the same way."""
        return learn_conventions(self.lines, [word for sentence in self.sentences for word in sentence.words])

    def retagged(self, tags: Sequence[Sequence[str]]) -> list[str]:
        """The file's lines, with these tags for its sentences and nothing else changed."""
        by_line = defaultdict(list)
        for sentence, new_tags in zip(self.sentences, tags, strict=True):
            for number, tag in zip(sentence.lines, new_tags, strict=True):
                by_line[number].append(tag)
        return [
            self.layout.retag(line, by_line[number]) if number in by_line else line
            for number, line in enumerate(self.lines, start=1)
        ]


def read_tagged(
    path: str | Path | None, word: str | None = None, tag: str | None = None, format: str | None = None
) -> TaggedFile:
    """A file to learn from or to score against, so it must have sentences, and tags.

    `word` and `tag` are columns, by name ("lemma", "xpos", "misc:NER") or by number from 1.
    """
    name, lines = str(path or "standard input"), tagged_lines(path)
    format = format or tagged_format(lines)
    # What is not plainly tagged is read as columns, whose messages name the first line that does not fit.
    file = parse_tagged(lines, name, word, tag, "columns" if format == "text" else format)
    tags = [tag for sentence in file.sentences for tag in sentence.tags]
    if not tags:
        raise MinnlpError(f"{name}: has no sentences; give {EXPECTED}")
    if set(tags) == {EMPTY} or (format == "text" and len(tags) == 1):
        column = f" in column {tag!r}" if tag else ""
        raise MinnlpError(f"{name}: has no tags{column}; choose another column, or give {EXPECTED}")
    return file


def tagged_lines(path: str | Path | None) -> list[str]:
    """A file's lines. Parquet, and a JSON array, are read as JSON Lines. None is standard input."""
    if path and has_suffix(path, (*PARQUET_SUFFIXES, ".json")):
        return as_json_lines(path)
    lines = list(read_lines(path))
    is_array = path and has_suffix(path, JSON_SUFFIXES) and "".join(lines[:5]).lstrip().startswith("[")
    return as_json_lines(str(path)) if is_array else lines


def parse_tagged(
    lines: Sequence[str],
    name: str,
    word: str | None = None,
    tag: str | None = None,
    format: str | None = None,
    conventions: Conventions | None = None,
) -> TaggedFile:
    """Lines to be tagged, whether they have tags or not. Raw text is first made into CoNLL-U."""
    format = format or tagged_format(lines)
    require({f"the format must be one of {', '.join(FORMATS)}": format in FORMATS})
    if format == "text":
        lines = text_to_conllu(lines, conventions)
    layout = LAYOUTS.get(format, Conllu)(lines, name, word, tag)
    return TaggedFile(name, format, [as_sentence(words, name) for words in layout.sentences()], lines, layout)


def as_sentence(found: list[Word], name: str) -> Sentence:
    numbers, words, tags = map(list, zip(*found, strict=True))
    if "" in words:
        raise MinnlpError(f"{name}, line {numbers[words.index('')]}: the word is missing; write it in")
    return Sentence(words, [tag or EMPTY for tag in tags], numbers)
