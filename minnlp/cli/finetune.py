"""Train T5 on pairs of texts. The same command resumes a run that was stopped.

examples:
  minnlp finetune --train train.ro train.en --valid dev.ro dev.en --from ro --to en -o ro-en
  minnlp finetune --train articles.jsonl --columns article summary --prefix "summarize: " -o summaries
  minnlp finetune --train train.en train.pl --from en --to pl --model flan-t5-base --lora 64 -o en-pl
"""

import argparse
from collections.abc import Iterable
from itertools import chain

from minnlp.cli.lines import typed_text
from minnlp.cli.model_options import add_model_options
from minnlp.cli.training_options import add_training_options, given_settings, note, print_scores
from minnlp.data.pairs import read_pairs
from minnlp.errors import MinnlpError
from minnlp.finetuning.recipes import METRICS, PRESETS, Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--train",
        nargs="+",
        required=True,
        metavar="FILE",
        help="SOURCE TARGET as aligned files, or one table",
    )
    add("--valid", nargs="+", metavar="FILE", help="the same, to score and choose the best model by")
    add(
        "--from",
        type=typed_text,
        dest="source",
        metavar="ro",
        help="the source's language, as a code or an English name",
    )
    add("--to", type=typed_text, metavar="en", help="the target's language")
    add("--prefix", type=typed_text, metavar="TEXT", help='for another task, such as "summarize: "')
    add("--columns", nargs=2, metavar=("SOURCE", "TARGET"), help="of a table, by name or number")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a table's first row names its columns",
    )
    add_t5_options(parser, PRESETS)
    add("--max-source-tokens", type=int, metavar="N", help="longer pairs are reported and left out")
    add("--max-target-tokens", type=int, metavar="N")
    add("--truncate", action="store_true", help="cut longer sources short, and keep their pairs")
    add("--metric", choices=METRICS, help="the score that picks the best model (default: by the task)")
    add_training_options(parser)


def add_t5_options(parser: argparse.ArgumentParser, presets: Iterable[str]) -> None:
    """Those that `pretrain` has too."""
    add = parser.add_argument
    add_model_options(parser, precision=False)
    parser.set_defaults(model=None)  # from scratch, a model that was named lends its vocabulary
    add(
        "--preset", choices=list(presets), default="default", help="scratch is a small T5 with random weights"
    )
    add("--lora", type=int, metavar="RANK", help="train a small adapter, in far less memory; try 64")
    add("--keep-vocabulary", action="store_true", help="add no pieces, even for letters that it lacks")
    add(
        "--vocabulary-size", type=int, metavar="N", help="pieces that --preset scratch learns (default: 8000)"
    )
    add("--batch-size", type=int, metavar="N", help="examples in a batch, over all processes")
    add("--dropout", type=float, metavar="X")


def run(args: argparse.Namespace) -> None:
    from minnlp.finetuning.finetune import finetune

    def pairs(names: list[str] | None) -> Iterable[tuple[str, str]]:
        if not names:
            return ()
        rest = read_pairs(names, *(args.columns or (args.source, args.to)), header=args.header, say=note)
        if (first := next(rest, None)) is None:
            raise MinnlpError(f"{names[0]}: holds no pairs; give a source and its target on each line")
        note(f"{names[0]}: the first pair is {first[0][:80]!r} → {first[1][:80]!r}")
        return chain([first], rest)

    result = finetune(
        pairs(args.train),
        args.output,
        valid=pairs(args.valid),
        source=args.source,
        to=args.to,
        prefix=args.prefix,
        model=args.model,
        preset=args.preset,
        device=args.device,
        **given_settings(args, Recipe),
    )
    note(result.describe(args.output))
    print_scores(result)
