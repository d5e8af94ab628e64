"""Train T5 to fill gaps in plain text. The same command resumes a run that was stopped.

examples:
  minnlp pretrain reports.txt -o t5-reports                 # continue from t5-small
  minnlp pretrain books/*.txt --preset scratch -o tiny-t5   # new weights and a new vocabulary
"""

import argparse
from collections.abc import Iterator

from minnlp.cli.finetune import add_t5_options
from minnlp.cli.training_options import add_training_options, given_settings, note, print_scores
from minnlp.data.sources import resolve
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError
from minnlp.finetuning.recipes import PRETRAINING_PRESETS, PretrainingRecipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="plain text, which may be gzipped")
    add(
        "--valid",
        nargs="+",
        metavar="FILE",
        help="text to measure the loss on (default: the end of the text)",
    )
    add_t5_options(parser, PRETRAINING_PRESETS)
    add("--length", type=int, metavar="N", help="tokens of text in an example")
    add("--noise-density", type=float, metavar="SHARE", help="share of tokens that is hidden (default: 0.15)")
    add("--mean-span", type=float, metavar="X", help="mean length of a hidden span (default: 3)")
    add_training_options(parser)


def run(args: argparse.Namespace) -> None:
    from minnlp.finetuning.pretrain import pretrain

    result = pretrain(
        lines_of(args.files),
        args.output,
        valid=args.valid and lines_of(args.valid),
        model=args.model,
        preset=args.preset,
        device=args.device,
        **given_settings(args, PretrainingRecipe),
    )
    note(result.describe(args.output))
    print_scores(result)


def lines_of(names: list[str]) -> Iterator[str]:
    for name in names:
        is_empty = True
        for line in (line for path in resolve(name) for line in read_lines(path)):
            is_empty = is_empty and not line.strip()
            yield line
        if is_empty:
            raise MinnlpError(f"{name}: holds no text; leave it out, or give another file")
