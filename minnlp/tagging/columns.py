"""Which columns a tagger reads and writes, in a file that may be laid out unlike its training file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from minnlp.data.tagged import TaggedFile
from minnlp.data.tagged.columns import Columns
from minnlp.data.tagged.conll import COLUMNS, EMPTY, Cell, declared_columns
from minnlp.data.tagged.detection import WORD_NAMES
from minnlp.data.tagged.json_lines import JsonLines
from minnlp.data.tagged.layouts import Conllu
from minnlp.data.tagged.words import Conventions
from minnlp.metrics.spans import SPAN_TAG
from minnlp.tagging.tags import TagSet

JSON_KEY = "json:"  # marks a word column that no other format has
UNIVERSAL_TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


@dataclass(frozen=True)
class TrainingFormat:
    """The training file's columns: names in CoNLL-U, numbers in a column file, and keys in JSON."""

    word: str = "form"
    tag: str = ""
    conventions: Conventions = field(default_factory=Conventions)  # how it cuts text into words

    @classmethod
    def of(cls, file: TaggedFile) -> "TrainingFormat":
        layout = file.layout
        if isinstance(layout, Conllu):
            return cls(name_of(layout.word, layout), name_of(layout.tag, layout), file.conventions())
        if isinstance(layout, Columns):
            is_usual = layout.word == Columns(file.lines, file.name, None, None).word
            return cls("form" if is_usual else str(layout.word + 1), str(layout.tag + 1), file.conventions())
        if isinstance(layout, JsonLines):
            word = "form" if layout.word.lower() in WORD_NAMES else JSON_KEY + layout.word
            return cls(word, str(layout.tag), file.conventions())
        return cls(conventions=file.conventions())

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TrainingFormat":
        return cls(str(stored["word"]), str(stored["tag"]), Conventions(**stored["conventions"]))

    def word_column(self, format: str) -> str | None:
        """None is the format's usual one."""
        if self.word.startswith(JSON_KEY):
            return self.word.removeprefix(JSON_KEY) if format == "json" else None
        return None if self.word == "form" or (self.word.isdecimal() and format != "columns") else self.word

    def tag_column(
        self, lines: Sequence[str], name: str, format: str, word: str | None, tags: TagSet
    ) -> str | None:
        if format == "slashes":
            return None
        if format in ("columns", "json"):
            layout = (JsonLines if format == "json" else Columns)(lines, name, word, None)
            return self._matching_column(layout, tags)
        if self.tag.partition(":")[0] in (names := declared_columns(lines) or COLUMNS) or self.tag in names:
            return self.tag
        if tags.scheme:
            return "misc:Tag"
        return "upos" if set(tags.names) <= set(UNIVERSAL_TAGS.split()) else "xpos"

    def _matching_column(self, layout: Columns | JsonLines, tags: TagSet) -> str:
        """The column that holds tags like ours, or else a new one, so that no other is overwritten."""
        candidates, new_column = layout.tag_candidates()
        shares = {name: share_known(cells, tags) for name, cells in reversed(candidates.items()) if cells}
        fitting = [column for column, share in shares.items() if share > 0.5]
        if self.tag in fitting:
            return self.tag
        return max(fitting, key=shares.__getitem__, default=new_column)


def name_of(cell: Cell, layout: Conllu) -> str:
    return layout.columns[cell.column] + (f":{cell.key}" if cell.key else "")


def share_known(found: Collection[str], tags: TagSet) -> float:
    """The share that are blank or could be ours. Spans may be in any scheme."""
    names = {EMPTY, *tags.names}
    known = sum(
        tag in names or bool(tags.scheme and SPAN_TAG.fullmatch(tag) and f"B{tag[1:]}" in names)
        for tag in found
    )
    return known / len(found)
