"""Copy a model into weights/, from where its name then loads with no network.

examples:
  minnlp download flan-t5-small
  minnlp download owner/model@revision -o my-model
"""

import argparse
from pathlib import Path

from minnlp.t5.hub import download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", default="t5-small", metavar="NAME", help="default: t5-small")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="the model's folder (default: weights/NAME)"
    )


def run(args: argparse.Namespace) -> None:
    print(download(args.name, args.output))
