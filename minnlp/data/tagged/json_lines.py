"""JSON Lines with a list of words and a list of tags for each sentence, as on the Hugging Face Hub."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from minnlp.data.tables import read_table
from minnlp.data.tables.json_records import line_records
from minnlp.data.tables.rows import SAMPLE_ROWS, ListCell, as_cell
from minnlp.data.tagged.detection import WORD_NAMES
from minnlp.data.tagged.layouts import Word, refuse_same_column
from minnlp.errors import MinnlpError


class JsonLines:
    def __init__(self, lines: Sequence[str], name: str, word: str | None, tag: str | None) -> None:
        self.lines, self.name = lines, name
        self.sample: dict[str, list[str]] = {}  # the first items under each key that holds lists
        for _, record in islice(line_records(lines, name), SAMPLE_ROWS):
            for key, value in record.items():
                if isinstance(value, list):
                    self.sample.setdefault(key, []).extend(map(as_cell, value))
        self.word = word or next((key for key in self.sample if key.lower() in WORD_NAMES), "tokens")
        if self.word not in self.sample:
            raise MinnlpError(f"{name}: has no list of words under {self.word!r}; name their key with --word")
        others, new = self.tag_candidates()
        self.tag = tag or (None if len(others) > 1 else next(iter(others), new))
        refuse_same_column(self.word, self.tag, name)

    def tag_candidates(self) -> tuple[dict[str, Sequence[str]], str]:
        """The first items of each list that could hold tags, by its key, and the key for a new one."""
        others: dict[str, Sequence[str]] = {
            key: items for key, items in self.sample.items() if key != self.word
        }
        return others, "predicted_tags" if "tags" in others else "tags"

    def sentences(self) -> Iterator[list[Word]]:
        if self.tag is None:
            keys = ", ".join(map(repr, self.tag_candidates()[0]))
            raise MinnlpError(f"{self.name}: cannot tell which of {keys} holds the tags; name it with --tag")
        for place, record in line_records(self.lines, self.name):
            if not isinstance(words := record.get(self.word), list):
                raise MinnlpError(f"{place}: has no list of words under {self.word!r}; add it")
            tags = record.get(self.tag) or [""] * len(words)
            if not isinstance(tags, list) or len(tags) != len(words):
                raise MinnlpError(f"{place}: {self.tag!r} does not match the words; give one tag for each")
            if words:
                yield [
                    (place.number, as_cell(word), as_cell(tag).strip())
                    for word, tag in zip(words, tags, strict=True)
                ]

    def retag(self, line: str, tags: list[str]) -> str:
        return json.dumps(json.loads(line) | {self.tag: tags}, ensure_ascii=False)


def as_json_lines(path: str | Path) -> list[str]:
    """The rows of a Parquet or JSON file. Parquet's class numbers become their names."""
    table = read_table(path)
    rows = ([json.loads(cell) if isinstance(cell, ListCell) else cell for cell in row.cells] for row in table)
    return [json.dumps(dict(zip(table.columns, row, strict=True)), ensure_ascii=False) for row in rows]
