"""Write one page, which needs no network, that shows what T5 does with a sentence.
All the input is read as one text, of at most 256 tokens.

examples:
  minnlp inspect "I have read the green book." --to de --beams 4 -o page.html
  minnlp inspect --prompt "The <extra_id_0> walks in the park." -o page.html
  minnlp inspect "The house is small." --to fr --beams 3 --view search -o tree.pdf
"""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from minnlp.cli.lines import Input, add_line_options
from minnlp.cli.model_options import (
    add_language_options,
    add_model_options,
    add_sampling_options,
    add_search_options,
    chosen_settings,
    load_model,
)
from minnlp.errors import MinnlpError, require

if TYPE_CHECKING:
    from minnlp.api import Pipeline

VIEWS = ("attention", "heads", "candidates", "search", "logit-lens", "decoder-lens", "positions")
MAX_CHARACTERS = 10_000  # far more than fits a page; a whole corpus is refused before the model loads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_line_options(parser, "TEXT")
    add_language_options(parser)
    add = parser.add_argument
    add("--raw", action="store_true", help="any pair of languages, and the text exactly as it is")
    add("--prompt", action="store_true", help="TEXT is the whole prompt, as for `minnlp generate`")
    add(
        "--view",
        choices=VIEWS,
        metavar="VIEW",
        help=f"only this one, as a figure if -o ends in .png, .pdf or .svg:\n{', '.join(VIEWS)}",
    )
    add_model_options(parser)
    add_search_options(parser)
    add_sampling_options(parser)


def run(args: argparse.Namespace) -> None:
    require(
        {
            "name the page with -o PAGE.html": bool(args.output),
            "--prompt takes neither --from nor --to": not (args.prompt and (args.source or args.to)),
        }
    )
    settings, text = chosen_settings(args), read_text(Input(args))
    t5 = load_model(args)
    typed, prompt = (text, text) if args.prompt else build_prompt(t5, text, args)

    from minnlp.internals.explorer import explore

    page = replace(explore(t5, prompt, **settings), prompt=typed)
    page = page.only(args.view) if args.view else page
    if args.output == "-":
        print(page.html())
    else:
        page.save(args.output)


def read_text(source: Input) -> str:
    """All the lines as one text."""
    text = ""
    for window in source.windows():
        text = " ".join([text, *filter(str.strip, window)]).strip()
        if len(text) > MAX_CHARACTERS:
            raise MinnlpError(f"{source.name}: over {MAX_CHARACTERS:,} characters; give one sentence")
    if not text:
        raise MinnlpError(f"{source.name}: no text; give one sentence")
    return text


def build_prompt(t5: "Pipeline", text: str, args: argparse.Namespace) -> tuple[str, str]:
    """The prompt as typed, and as `translate` gives it to the model."""
    from minnlp.translation.jobs import prompt_for

    return prompt_for(t5, text, args.to, args.source, args.raw)
