"""Translate text: one line out for each line in.

examples:
  minnlp translate "The house is small." --to de
  minnlp translate -i newstest2016.en -o out.ro --reference newstest2016.ro
"""

import argparse
import sys

from minnlp.cli.lines import Input, add_line_options, refuse_to_overwrite
from minnlp.cli.model_options import (
    add_language_options,
    add_model_options,
    add_search_options,
    chosen_settings,
    load_model,
)
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_line_options(parser, "TEXT")
    add_language_options(parser)
    add = parser.add_argument
    add("--raw", action="store_true", help="as transformers: any pair, no splitting or repair, 127 tokens")
    add("--reference", metavar="FILE", help="a human translation; BLEU and chrF go to standard error")
    add_model_options(parser)
    add_search_options(parser)


def run(args: argparse.Namespace) -> None:
    refuse_to_overwrite(args.output, args.reference)
    settings, source = chosen_settings(args), Input(args)
    references = list(read_lines(args.reference)) if args.reference else None
    if references is not None and source.count not in (None, len(references)):
        raise MinnlpError(
            f"{source.name} has {source.count:,} lines and {args.reference} has {len(references):,}; "
            "give the reference that belongs to this input"
        )
    from minnlp.translation import translator_for

    translator = translator_for(load_model(args), args.to, args.source, args.raw, **settings)

    from minnlp.cli.streaming import run_lines

    translations: list[str] = []
    wrote = run_lines(translator, source, args.output, keep=None if references is None else translations)
    if wrote and references is not None:
        from minnlp.cli.score import format_scores

        print(format_scores(translations, references), file=sys.stderr)
