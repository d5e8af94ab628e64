"""Where the prose is in each kind of document. All the rest is kept as it is, byte for byte."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import PurePath
from typing import Any

from minnlp.errors import MinnlpError, require
from minnlp.translation.prose import Part

FORMATS = ("lines", "text", "markdown", "html", "srt", "vtt", "po", "table")  # each is a module with `split`
MAX_CHARACTERS = 20_000_000  # of a document that is read whole, as all but `lines` and `text` are
BYTE_ORDER_MARK = "\ufeff"

ENDINGS = {
    "markdown": "md markdown mdown mkd",
    "html": "html htm xhtml",
    "srt": "srt",
    "vtt": "vtt",
    "po": "po pot",
    "table": "csv tsv tab",
}
# Endings that are also a language's code, such as .pl, .cs and .ps, are left out: corpora are named so.
REFUSED_ENDINGS = {
    "save it as HTML, Markdown or plain text": "doc docx odt rtf pages pdf epub mobi ppt pptx odp key eml",
    "convert it to Markdown, for example with pandoc": "tex latex rst adoc asciidoc org mdx ipynb typ",
    "save the table as CSV": "xls xlsx xlsm ods numbers parquet pq jsonl ndjson arrow feather sqlite db",
    "convert the subtitles to SRT or WebVTT": "ass ssa sub sbv ttml dfxp smi lrc",
    "export its messages as a gettext PO file or a CSV table": (
        "json json5 yaml yml toml ini cfg xml xliff xlf tmx sgm sgml svg properties strings xcstrings "
        "plist resx arb ftl mo"
    ),
    "extract its messages to a PO file, for example with xgettext": (
        "py js mjs jsx ts tsx vue svelte c h cc cpp hpp java kt go rs rb php swift lua sh bat ps1 sql css"
    ),
    "unpack it": "zip tar tgz bz2 xz zst 7z rar",
}


def format_of(name: str | None) -> str:
    """The format that a file's name shows. Standard input (None) and unknown endings are "text"."""
    ending = PurePath((name or "").lower().removesuffix(".gz")).suffix.removeprefix(".")
    for format, endings in ENDINGS.items():
        if ending in endings.split():
            return format
    for advice, endings in REFUSED_ENDINGS.items():
        if ending in endings.split():
            raise MinnlpError(
                f"{name}: .{ending} files cannot be translated; {advice}, "
                "or give --format text if it is really plain text"
            )
    return "text"


def split(text: str, format: str, *, columns: Sequence[str] = (), language: str | None = None) -> list[Part]:
    """A document as its passages of prose and the text between them, which `prose.render` joins again.

    `columns` are those of a table to translate. `language` is the target's code, which HTML and PO record.
    """
    require(
        {
            f"no format {format!r}; choose from {', '.join(FORMATS)}": format in FORMATS,
            "columns can be chosen only in a table; add --format table": format == "table" or not columns,
        }
    )
    if len(text) > MAX_CHARACTERS and format not in ("lines", "text"):
        raise MinnlpError(f"over {MAX_CHARACTERS:,} characters; split it into smaller files")
    module = import_module(f"{__name__}.{format}")  # late, so that only this format's parser is loaded
    options: Any = {"html": [language], "po": [language], "table": [columns]}.get(format, [])
    parts = module.split(text.removeprefix(BYTE_ORDER_MARK), *options)
    return [BYTE_ORDER_MARK, *parts] if text.startswith(BYTE_ORDER_MARK) else parts
