"""Word vectors: GloVe, word2vec's text and binary files, and fastText's .vec, gzipped or not.

Only the vectors that are kept are turned into numbers, so a file of millions of words is merely scanned.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from minnlp.data.text import MAX_LINE_LENGTH, open_bytes
from minnlp.errors import MinnlpError

MAX_WIDTH = 4096
BLOCK = 1 << 20
HEADER = re.compile(rb"\s*(\d{1,12})\s+(\d{1,12})\s*")  # how many words, and their width
NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ufffd]")
NUMBER = re.compile(rb"[-+]?\d*\.\d+([eE][-+]?\d+)?")
OTHER_FILES = {
    b"PK\3\4": "is a zip archive; unpack it, and give one of its files",
    b"\xba\x16\x4f\x2f": "is a whole fastText model; give its .vec file",
    b"\xff\xfe": "is UTF-16; save it as UTF-8",
}

Entry = tuple[int, bytes, bytes]  # the number of its line or word, its word, and its numbers still unread


@dataclass(frozen=True)
class Vectors:
    words: list[str]
    matrix: np.ndarray  # [words, width], float32
    total: int  # how many words the file has


def read_vectors(path: str | Path, keep: int = 100_000, wanted: Collection[str] = ()) -> Vectors:
    """The first `keep` words, which these files sort by frequency, and any later ones that are `wanted`."""
    # A text entry's word is known only up to its first space until its numbers have been read.
    starts = {word.encode(errors="replace").partition(b" ")[0] for word in wanted}
    words: dict[str, None] = {}
    numbers, total = bytearray(), 0
    with open_bytes(path) as stream, np.errstate(over="ignore"):
        file = VectorFile(stream, str(path))
        for total, entry in enumerate(file.entries(), start=1):
            if total <= keep or entry[1] in starts:
                word, vector = file.parse(entry)
                if word not in words:
                    words[word] = None
                    numbers += vector.data
    if not total:
        raise MinnlpError(f"{path}: holds no vectors; copy it again")
    if file.count not in (None, total):
        raise MinnlpError(
            f"{path}: holds {total:,} vectors but its first line promises {file.count:,}; copy it again"
        )
    return Vectors(list(words), np.frombuffer(numbers, "<f4").reshape(-1, file.width), total)


class VectorFile:
    """Learns the format from the top of the file. What it reads for that is kept, as pipes cannot rewind."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.stream, self.name = stream, name
        self.skipped, first = self.first_line()
        header = HEADER.fullmatch(first)
        self.count = int(header[1]) if header else None
        self.width = int(header[2]) if header else len(first.split()) - 1
        if not 1 <= self.width <= MAX_WIDTH:
            raise MinnlpError(
                f"{name}, line {self.skipped + 1}: not a word with 1 to {MAX_WIDTH:,} numbers after it; "
                "give GloVe, word2vec or fastText .vec vectors"
            )
        self.head = (b"\n" if header else first) + stream.read(BLOCK) + stream.readline(MAX_LINE_LENGTH)
        first_vector = self.head.partition(b" ")[2][: 4 * self.width].decode(errors="replace")
        self.is_binary = bool(header and NOT_TEXT.search(first_vector[:-1]))  # the cut may halve a letter

    def lines(self) -> Iterable[bytes]:
        return iter(lambda: self.stream.readline(MAX_LINE_LENGTH), b"")

    def first_line(self) -> tuple[int, bytes]:
        """The first that is not blank, and how many come before it."""
        filled = ((skipped, line) for skipped, line in enumerate(self.lines()) if line.strip())
        skipped, line = next(filled, (0, b""))
        for start, problem in OTHER_FILES.items():
            if line.startswith(start):
                raise MinnlpError(f"{self.name}: {problem}")
        return skipped, line.removeprefix(BOM_UTF8)

    def entries(self) -> Iterator[Entry]:
        return self.binary_entries() if self.is_binary else self.text_entries()

    def text_entries(self) -> Iterator[Entry]:
        for number, line in enumerate(chain(BytesIO(self.head), self.lines()), start=self.skipped + 1):
            if start := line.split(maxsplit=1):
                yield number, start[0], line

    def binary_entries(self) -> Iterator[Entry]:
        """A word, a space and its float32s. Some programs add a line end, and some do not."""
        entry = re.compile(rb"\n?+([^ ]{0,10000}+) (.{%d})" % (4 * self.width), re.DOTALL)
        rest, number = b"", 0
        for block in chain([self.head], iter(lambda: self.stream.read(BLOCK), b"")):
            rest, position = rest + block, 0
            while found := entry.match(rest, position):
                number, position = number + 1, found.end()
                yield number, found[1], found[2]
            rest = rest[position:]
            if len(rest) > BLOCK:
                break
        if rest.strip():
            raise MinnlpError(f"{self.name}, word {number + 1}: cut off or damaged; copy the file again")

    def parse(self, entry: Entry) -> tuple[str, np.ndarray]:
        number, word, content = entry
        with suppress(ValueError):
            if self.is_binary:
                vector = np.frombuffer(content, "<f4")
            else:
                word, vector = self.parse_line(content)
            if np.isfinite(vector).all():
                return word.decode(errors="replace"), vector  # word2vec cuts long words in mid-letter
        raise MinnlpError(
            f"{self.name}, {'word' if self.is_binary else 'line'} {number}: not a word and {self.width} "
            "finite numbers such as -0.25; correct or remove it"
        )

    def parse_line(self, line: bytes) -> tuple[bytes, np.ndarray]:
        """Numbers are counted from the end, as a few of GloVe's words hold spaces."""
        cells = line.split()
        word = cells[: -self.width]
        if not word or (len(word) > 1 and NUMBER.fullmatch(word[-1])):
            raise ValueError("too few or too many numbers")
        return b" ".join(word), np.array(list(map(float, cells[-self.width :])), "<f4")
