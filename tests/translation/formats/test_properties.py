"""What holds for every format, on the samples and on random documents."""

import random
import warnings
from pathlib import Path

import pytest

from minnlp.errors import MinnlpError, UsageError
from minnlp.translation import formats
from minnlp.translation.prose import passages_in, render
from tests.translation.formats.generated import GENERATORS
from tests.translation.formats.judges import JUDGES
from tests.translation.formats.stand_ins import HOSTILE, copy, hostile, prose_in, translate, umlauts

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
SEEDS = 25
every_format = pytest.mark.parametrize("format", formats.FORMATS)


def documents(format):
    samples = [path.read_text() for path in SAMPLES if formats.format_of(path.name) == format]
    return samples + [GENERATORS[format](random.Random(seed)) for seed in range(SEEDS)]


def options(format):
    return {"columns": ["2"]} if format == "table" else {}


@every_format
def test_a_translator_that_copies_returns_the_input(format):
    for document in documents(format):
        assert prose_in(document, format, **options(format))
        assert translate(document, format, copy, **options(format)) == document


@every_format
@pytest.mark.filterwarnings("error")
def test_a_translation_changes_only_the_prose(format):
    for document in documents(format):
        translation = translate(document, format, umlauts, **options(format))
        assert translation != document
        assert JUDGES[format](translation) == JUDGES[format](document)
        if format != "po":
            assert translation.count("\n") == document.count("\n")
            assert translation.translate(str.maketrans("äö", "ao")).split() == document.split()


@every_format
def test_no_output_at_all_changes_the_structure(format):
    passages = 0
    with warnings.catch_warnings(record=True) as left_untranslated:
        warnings.simplefilter("always")
        for seed, document in enumerate(documents(format)):
            parts = formats.split(document, format, **options(format))
            passages += len(list(passages_in(parts)))
            assert JUDGES[format](render(parts, hostile(seed))) == JUDGES[format](document)
    assert len(left_untranslated) < passages / 20


@every_format
@pytest.mark.parametrize(("mark", "line_end"), [("\ufeff", "\r\n"), ("", "\r")])
def test_line_ends_and_a_byte_order_mark_are_kept_and_change_nothing(format, mark, line_end):
    for document in documents(format)[:5]:
        expected = mark + translate(document, format, umlauts, **options(format)).replace("\n", line_end)
        saved = mark + document.replace("\n", line_end)
        assert translate(saved, format, umlauts, **options(format)) == expected


@every_format
def test_a_damaged_document_is_kept_whole_or_refused(format):
    rng = random.Random(0)
    for document in documents(format):
        for _ in range(3):
            place = rng.randrange(len(document))
            document = (
                document[:place] + rng.choice([*HOSTILE, "\n", "\n\n"]) + document[place + rng.randrange(4) :]
            )
        try:
            parts = formats.split(document, format, **options(format))
        except MinnlpError as error:
            assert format in ("srt", "vtt", "po", "table") and "\n" not in str(error)
        else:
            assert render(parts, copy) == document


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_a_passage_knows_its_line(path):
    format, lines = formats.format_of(path.name), path.read_text().split("\n")
    for passage in passages_in(formats.split(path.read_text(), format, **options(format))):
        words = [word for piece in passage.pieces if isinstance(piece, str) for word in piece.split()]
        assert not words or words[0] in lines[passage.line - 1]


@pytest.mark.parametrize(
    ("name", "format"),
    [
        (None, "text"),
        ("dev.en", "text"),
        ("dev.cs", "text"),
        ("README.MD", "markdown"),
        ("a.pot.GZ", "po"),
        ("a.tsv", "table"),
    ],
)
def test_the_name_shows_the_format(name, format):
    assert formats.format_of(name) == format


@pytest.mark.parametrize(
    "ending", ["docx", "pdf", "json", "yaml", "xliff", "tex", "xlsx", "jsonl", "ass", "py"]
)
def test_other_structured_formats_are_refused_by_name(ending):
    with pytest.raises(MinnlpError, match=rf"\.{ending} files cannot be translated; .*--format text"):
        formats.format_of(f"a.{ending.upper()}")


def test_wrong_requests_are_refused(monkeypatch):
    with pytest.raises(UsageError, match="choose from lines, text"):
        formats.split("Hello", "word")
    with pytest.raises(UsageError, match="only in a table"):
        formats.split("Hello", "text", columns=["name"])
    monkeypatch.setattr(formats, "MAX_CHARACTERS", 4)
    with pytest.raises(MinnlpError, match="over 4 characters"):
        formats.split("Hello", "html")
