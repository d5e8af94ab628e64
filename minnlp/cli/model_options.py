"""The options that the commands which run T5 share."""

import argparse
from typing import TYPE_CHECKING, Any

from minnlp.decoding.settings import MAX_BEAMS, Settings

if TYPE_CHECKING:
    from minnlp.api import Pipeline

STOPPING = {"true": True, "false": False, "never": "never"}


def add_model_options(parser: argparse.ArgumentParser, precision: bool = True) -> None:
    add = parser.add_argument
    help = "a folder, a name under weights/, or a hub name (default: t5-small)"
    add("--model", default="t5-small", metavar="NAME|DIR", help=help)
    add("--device", help="cpu, cuda, cuda:1, mps (default: cuda if there is one)")
    if precision:
        add(
            "--precision",
            default="fp32",
            metavar="fp32|bf16|int8",
            help="fp32 is exact; int8 is faster on a CPU and bf16 on a GPU, while bf16 gains little on a CPU",
        )


def add_language_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--from", dest="source", metavar="en", help="default: en, or what the model was fine-tuned for")
    add("--to", metavar="ro", help="ro, de or fr (default: ro, or what the model was fine-tuned for)")


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("search").add_argument
    add("--beams", type=int, metavar="K", help="beam width (default: 1, greedy)")
    add("--length-penalty", type=float, metavar="A", help="above 0 favours long outputs (default: 1)")
    add("--early-stopping", choices=STOPPING, help="when beam search stops (default: false)")
    add("--max-new-tokens", type=int, metavar="N", help="default: twice the input, and at least 128")
    add("--min-new-tokens", type=int, metavar="N", help="forbid the end token before N others")
    add("--no-repeat-ngram", type=int, metavar="N", help="forbid repeating any N tokens in a row")
    add("--repetition-penalty", type=float, metavar="P", help="above 1 discourages tokens already used")
    add(
        "--ignore-generation-config",
        action="store_true",
        help="use the defaults above, even if the model's folder has its own",
    )


def add_sampling_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sampling").add_argument
    add("--sample", action=argparse.BooleanOptionalAction, help="draw each token at random")
    add("--seed", type=int, metavar="N", help="the same seed gives the same samples")
    add("--temperature", type=float, metavar="T", help="below 1 is safer, above 1 wilder (default: 1)")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens; 0 for all (default: 50)")
    add("--top-p", type=float, metavar="P", help="draw from the fewest tokens whose probability reaches P")


def chosen_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The decoding settings that were given, checked before the model takes its time to load."""
    names = Settings.__dataclass_fields__.keys() - {"raw"}  # --raw means more than that to `translate`
    given = {name: value for name, value in vars(args).items() if name in names and value is not None}
    if "early_stopping" in given:
        given["early_stopping"] = STOPPING[given["early_stopping"]]
    # The model's folder may yet turn on sampling or beams, so `temperature` or `n_best` may be in order.
    beams = given.get("beams", max(1, min(given.get("n_best", 1), MAX_BEAMS)))
    Settings(**{"beams": beams, "sample": beams == 1} | given)
    return given


def load_model(args: argparse.Namespace) -> "Pipeline":
    from minnlp.api import load

    t5 = load(args.model, args.device, args.precision)
    if vars(args).get("ignore_generation_config"):
        t5.generation_config.clear()
    return t5
