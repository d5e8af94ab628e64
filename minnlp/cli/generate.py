"""Run T5 on any prompt, with the tokens that transformers gives.

examples:
  minnlp generate "summarize: ..." --beams 4 --no-repeat-ngram 3
  minnlp generate "The <extra_id_0> walks in the park."
  minnlp generate --model flan-t5-small "Write a poem about rain." --sample --seed 1 --stream
"""

import argparse
import json
import warnings
from dataclasses import asdict
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from minnlp.cli.lines import Input, add_line_options
from minnlp.cli.model_options import (
    add_model_options,
    add_sampling_options,
    add_search_options,
    chosen_settings,
    load_model,
)
from minnlp.errors import MinnlpWarning, UsageError

if TYPE_CHECKING:
    from minnlp.api import Pipeline
    from minnlp.decoding.outputs import Output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_line_options(parser, "PROMPT")
    add = parser.add_argument
    add(
        "--json",
        action="store_true",
        help="a JSON object to a line: text, ids, score, finished, alternatives",
    )
    add("--n-best", type=int, metavar="N", help="with --beams and --json: the N best outputs")
    add(
        "--raw",
        action="store_true",
        help="transformers' text: no <unk>, no sentinels, its clean-up of spaces",
    )
    add("--stream", action="store_true", help="print the tokens of one PROMPT as they come")
    add_model_options(parser)
    add_search_options(parser)
    add_sampling_options(parser)


def run(args: argparse.Namespace) -> None:
    settings, source = chosen_settings(args) | {"scores": args.json, "raw": args.raw}, Input(args)
    if settings.get("n_best", 1) > 1 and not args.json:
        raise UsageError("--n-best needs --json, since plain output has one line per prompt")
    if args.stream and (len(args.text) != 1 or args.output or args.json):
        raise UsageError("--stream takes one PROMPT, and neither -o nor --json")
    t5 = load_model(args)
    if args.stream:
        print_stream(t5, args.text[0], settings)
        return

    from minnlp.cli.streaming import run_lines
    from minnlp.translation.lines import Prompter

    prompter = Prompter(t5, t5.settings(**settings), show=as_json if args.json else attrgetter("text"))
    run_lines(prompter, source, args.output)


def as_json(output: "Output") -> str:
    return json.dumps(asdict(output), ensure_ascii=False)


def print_stream(t5: "Pipeline", prompt: str, settings: dict[str, Any]) -> None:
    for token in t5.stream(prompt, **settings):
        print(token.text, end="", flush=True)
    print()
    if not t5.is_end(token.id, t5.settings(**settings)):
        warnings.warn("the output was cut off; raise max_new_tokens", MinnlpWarning, stacklevel=1)
