"""Translate text or a document. Every sentence is checked, and all that is not prose stays as it is.

examples:
  minnlp translate "The house is small." --to de
  minnlp translate -i README.md --to de -o README.de.md
  minnlp translate -i items.csv --column name --column description --to fr
  minnlp translate -i newstest2016.en -o out.ro --reference newstest2016.ro
"""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from minnlp.cli.lines import Input, add_line_options, typed_text
from minnlp.cli.model_options import (
    add_language_options,
    add_model_options,
    add_search_options,
    chosen_settings,
    load_model,
)
from minnlp.data.output import refuse_to_overwrite
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError, require
from minnlp.translation.formats import FORMATS, format_of

if TYPE_CHECKING:
    from minnlp.translation.lines import Line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_line_options(parser, "TEXT", "UTF-8 text, Markdown, HTML, subtitles, a gettext catalogue or a table")
    add_language_options(parser)
    add = parser.add_argument
    add(
        "--format",
        choices=FORMATS,
        help="default: by the file's name, and otherwise text, which may be wrapped",
    )
    add(
        "--column",
        action="append",
        type=typed_text,
        metavar="NAME",
        help="of a table; give it once for each column",
    )
    add("--json", action="store_true", help="for each sentence, its word alignment and what was done to it")
    add("--raw", action="store_true", help="as transformers: any pair, each line as one prompt, 127 tokens")
    add("--reference", metavar="FILE", help="a human translation; BLEU and chrF go to standard error")
    add_model_options(parser)
    add_search_options(parser)


def run(args: argparse.Namespace) -> None:
    require(
        {"--json goes with neither --raw nor --reference": not (args.json and (args.raw or args.reference))}
    )
    refuse_to_overwrite(args.output, args.reference)
    format = args.format or ("lines" if args.raw else format_of(args.input))
    settings = chosen_settings(args) | {"raw": args.raw}
    source = Input(args, by_lines=format in ("lines", "text"))
    references = list(read_lines(args.reference)) if args.reference else None
    if references is not None and source.count not in (None, len(references)):
        raise MinnlpError(
            f"{source.name} has {source.count:,} lines and {args.reference} has {len(references):,}; "
            "give the reference that belongs to this input"
        )

    from minnlp.cli.streaming import run_lines
    from minnlp.translation.jobs import choose_job
    from minnlp.translation.translator import Translator

    t5 = load_model(args)
    chosen = None if format == "text" and not args.format else format  # plain text suits a summariser too
    job = choose_job(t5, args.to, args.source, format=chosen, columns=args.column or (), **settings)
    if isinstance(job, Translator):
        job.as_json = args.json
        windows, end = documents(source, format), "\n" * bool(source.texts and not args.json)
    else:
        require({"--json needs a model that translates; use `minnlp generate --json`": not args.json})
        windows, end = None, "\n"
    written: list[str] = []
    wrote = run_lines(job, source, args.output, windows, end, keep=None if references is None else written)
    if wrote and references is not None:
        from minnlp.cli.score import format_scores

        print(format_scores("".join(written).removesuffix("\n").split("\n"), references), file=sys.stderr)


def documents(source: Input, format: str) -> Iterator[list["Line"]]:
    """Each argument is a document. So is a whole file, or for plain text, each window of its lines."""
    from minnlp.cli.streaming import separate_lines
    from minnlp.translation.formats.text import may_continue
    from minnlp.translation.jobs import read_document
    from minnlp.translation.lines import Line

    if source.texts:
        yield from separate_lines(source.windows())
    elif not source.by_lines:
        yield [Line(1, read_document(source.path))]
    else:
        for lines in separate_lines(source.windows(may_continue)):
            yield [Line(lines[0].number, "".join(f"{line.text}\n" for line in lines))]
