"""What the commands `tagger` and `roles` share."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from minnlp.cli import supervised
from minnlp.data.output import check_output, open_output
from minnlp.data.tagged import tagged_lines
from minnlp.tagging.settings import ENCODERS

if TYPE_CHECKING:
    from minnlp.tagging.reports import Report

SUMMARIES = {
    "train": "train on an annotated file, or resume",
    "evaluate": "score a model on an annotated file",
    "predict": "annotate raw text or a file",
}


def add_actions(
    parser: argparse.ArgumentParser, presets: Iterable[str], file: str
) -> dict[str, argparse.ArgumentParser]:
    """The parsers of train, evaluate and predict. `file` says what an annotated file is."""
    actions = supervised.add_actions(parser, SUMMARIES, presets, file, f"raw text, or {file}")
    add = actions["train"].add_argument
    add("--vectors", metavar="FILE", help="pretrained words: GloVe, word2vec or fastText .vec")
    add("--tune-vectors", action=argparse.BooleanOptionalAction, help="train them too, or keep them frozen")
    add("--batch-words", type=int, metavar="N", help="words in a batch of sentences of like length")
    add("--batch-size", type=int, metavar="N", help="or sentences in a batch drawn at random")
    add("--encoder", choices=ENCODERS)
    add("--hidden", type=widths, metavar="N,N", help="units in each of the encoder's layers")
    actions["evaluate"].add_argument(
        "--mistakes", metavar="FILE", help="list the wrong words in their context"
    )
    return actions


def widths(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def check_report_options(args: argparse.Namespace) -> None:
    supervised.check_plot(args)
    check_output(args.mistakes, args.file)


def show_report(report: "Report", args: argparse.Namespace) -> None:
    supervised.show_report(report, report.classes, args)
    if args.mistakes:
        write_lines(map(str, report.mistakes), args.mistakes)


def read_input(args: argparse.Namespace, path: str | None) -> tuple[list[str], str, str | None]:
    """The lines to annotate, their name, and their format if it is known. Each TEXT is a paragraph."""
    if args.text:
        lines = [line for text in args.text for line in (*text.splitlines(), "")]
        return lines, "the text", args.format or "text"
    return tagged_lines(path), path or "standard input", args.format


def write_lines(lines: Iterable[str], path: str | None) -> None:
    with open_output(path) as output:
        output.writelines(f"{line}\n" for line in lines)
