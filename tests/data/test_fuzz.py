"""Good files, damaged at random. A reader may refuse one, but only with a line that names the file."""

import io
import os
import random
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minnlp import MinnlpError, MinnlpWarning
from minnlp.classification.examples import read_examples
from minnlp.data.pairs import read_pairs
from minnlp.data.propositions import Predicate, parse_propositions
from minnlp.data.tables import read_table
from minnlp.data.tagged import parse_tagged, read_tagged
from minnlp.data.text import read_lines
from minnlp.data.vectors import read_vectors

ROUNDS = int(os.environ.get("MINNLP_FUZZ_ROUNDS", 150))
PIECES = [
    *'\t\t\n\n\r\0  ,;""\'#/_-|=.019\\{}[]:\u00a0\u2028\x1c\ufeff²٣é',
    "\n\n",
    "9" * 5000,
    "nan",
    "sep=",
    "Y",
]
CONLLU = """# text = del Sol
1-2 del _ _ _ _ _ _ _ _
1 de de ADP _ _ _ _ _ _ _ ARG1
2 el el DET _ _ _ _ _ A=b go.01 V
2.1 x _ _ _ _ _ _ _ _

1 Sol sol NOUN _ _ _ _ _ _ _
""".replace(" ", "\t")


def damaged(content, draw):
    for _ in range(draw.randint(1, 5)):
        start = draw.randint(0, len(content))
        end = start + draw.choice([0, 0, 1, 1, 3, 12, len(content)])
        new = draw.choice(
            [b"", content[start:end] * 2, *(each.encode() for each in draw.choices(PIECES, k=4))]
        )
        content = content[:start] + new + content[end:]
    return content


def table(path):
    opened = read_table(path)
    assert all(len(row.cells) == len(opened.columns) for row in opened)


def pairs(path):
    list(read_pairs([str(path)], None, None))


def tagged(path):
    file = parse_tagged(list(read_lines(path)), str(path))
    tags = [["NEW"] * len(sentence.words) for sentence in file.sentences]
    changed = [(old, new) for old, new in zip(file.lines, file.retagged(tags), strict=True) if old != new]
    assert sum(new.count("NEW") for _, new in changed) == sum(map(len, tags))
    assert len(changed) == len({number for sentence in file.sentences for number in sentence.lines})
    parse_tagged(["Del sol, don't."], "text", conventions=file.conventions())


def propositions(path):
    file = parse_propositions(list(read_lines(path)), str(path))
    predicates = [[Predicate(0, "be.01", ["A0"] * len(sentence.words))] for sentence in file.sentences]
    again = parse_propositions(file.relabelled(predicates), "written back")
    assert [sentence.predicates for sentence in again.sentences] == predicates


def vectors(path):
    read = read_vectors(path)
    assert 0 < len(read.words) == len(read.matrix) <= read.total and np.isfinite(read.matrix).all()


def parquet():
    buffer = io.BytesIO()
    pq.write_table(pa.table({"label": [1, 2], "text": [{"en": "Go on."}, {"en": "Stop it."}]}), buffer)
    return buffer.getvalue()


TABLES, TAGGED = [table, pairs, read_examples], [tagged, read_tagged]
FILES = {
    "a.csv": (TABLES, b'News\n\nlabel,text\n1,"So, ""yes"".\nNo."\n2,Plain words here.\n1,More of them.\n'),
    "a.tsv": (TABLES, b'ro\ten\nDa "x.\tYes.\n"Nu."\tNo, no.\n'),
    "a.jsonl": (TABLES, b'{"label": 1, "text": {"en": "a\\u00e9 b"}}\n{"label": [2.5], "text": null}\n'),
    "a.json": (TABLES, b'{"label": [1, 2], "text": ["One thing.", ["Two."]]}'),
    "a.parquet": (TABLES, parquet()),
    "fasttext.txt": (TABLES, b"__label__a one two\n__label__b three\n"),
    "a.conllu": (TAGGED, CONLLU.encode()),
    "a.conllup": (TAGGED, b"# global.columns = FORM ID X\na\t1\tB\n#\t2\tC\n"),
    "columns.txt": (TAGGED, b'-DOCSTART- O\n\nEU NNP B-ORG\n# # O\n\n"" X O\n'),
    "columns.tsv": (TAGGED, b"word\ttag\na b\tO\n\t\nc\tB-X\n"),
    "columns.csv": (TAGGED, b'Sentence #,Word,Tag\nS 1,a,O\n,",",B-X\n,,,O\nS 2,b,O\n'),
    "ids.tsv": (TAGGED, b"1\t1\ta\tO\n1\t2\tb\tO\n1\t3\tb\tO\n2\t1\tc\tX\n"),
    "tokens.jsonl": (TAGGED, b'{"tokens": ["a", "b"], "tags": [1, 2]}\n{"tokens": ["c"], "tags": ["X"]}\n'),
    "slashes.txt": (TAGGED, b"a/X 1/2/Y b/Z\nc/X d/Y\n"),
    "raw.txt": (TAGGED, b"Dr. Lee can't pay $1,000.50 at a@b.org, and so\nshe left. Why?!\n"),
    "up.conllu": ([propositions], CONLLU.encode()),
    "glove.txt": ([vectors], b"a 0.1 -2e3\n. . 1 2\n"),
    "a.vec": ([vectors], b"2 2\na 0.1 0.2\nb 1 2\n"),
    "a.bin": ([vectors], b"2 2\na " + bytes(range(8)) + b"\nb " + bytes(range(8, 16))),
}


@pytest.mark.parametrize("name", FILES)
def test_damage_is_read_or_refused_in_one_line(name, tmp_path):
    (checks, content), path, draw = FILES[name], tmp_path / name, random.Random(name)
    read = 0
    for _ in range(ROUNDS):
        path.write_bytes(damaged(content, draw))
        for check in checks:
            try:
                with warnings.catch_warnings(action="ignore", category=MinnlpWarning):
                    check(path)
                read += 1
            except MinnlpError as error:
                assert str(error).startswith(str(path)) and "\n" not in str(error), path.read_bytes()
    assert 0 < read < ROUNDS * len(checks)
