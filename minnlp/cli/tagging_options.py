"""What the commands `tagger` and `roles` share."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minnlp.cli.actions import action_parsers
from minnlp.cli.lines import add_line_options
from minnlp.cli.training_options import add_training_options, check_plot_name, given_settings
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
OWN_SETTINGS = ("tune_vectors", "holdout", "batch_size", "batch_words", "encoder", "hidden", "dropout", "crf")


def add_actions(
    parser: argparse.ArgumentParser, presets: Iterable[str], file: str
) -> dict[str, argparse.ArgumentParser]:
    """The parsers of train, evaluate and predict. `file` says what an annotated file is."""
    actions = action_parsers(parser, SUMMARIES)

    add = actions["train"].add_argument
    add("file", metavar="FILE", help=file)
    add("--valid", metavar="FILE", help="validation data (default: sentences held out of FILE)")
    add("--preset", choices=presets, default="default")
    add("--vectors", metavar="FILE", help="pretrained words: GloVe, word2vec or fastText .vec")
    add("--tune-vectors", action=argparse.BooleanOptionalAction, help="train them too, or keep them frozen")
    add("--holdout", type=float, metavar="SHARE", help="share to hold out; 0 trains on all")
    add("--batch-words", type=int, metavar="N", help="words in a batch of sentences of like length")
    add("--batch-size", type=int, metavar="N", help="or sentences in a batch drawn at random")
    add("--encoder", choices=ENCODERS)
    add("--hidden", type=widths, metavar="N,N", help="units in each of the encoder's layers")
    add("--dropout", type=float, metavar="X")
    add_training_options(actions["train"])

    add = actions["evaluate"].add_argument
    add("model", metavar="DIR")
    add("file", metavar="FILE", help=file)
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", metavar="FILE.png", help="draw the confusion matrix")
    add("--mistakes", metavar="FILE", help="list the wrong words in their context")

    command = actions["predict"]
    command.add_argument("model", metavar="DIR")
    add_line_options(command, "TEXT", file=f"raw text, or {file}")
    return actions


def widths(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def changes(args: argparse.Namespace) -> dict[str, Any]:
    return given_settings(args, *OWN_SETTINGS)


def check_report_options(args: argparse.Namespace) -> None:
    check_plot_name(args.plot)
    for path in (args.plot, args.mistakes):
        check_output(path, args.file)


def show_report(report: "Report", args: argparse.Namespace) -> None:
    print(json.dumps(report.as_json(), ensure_ascii=False) if args.json else report)
    if args.mistakes:
        write_lines(map(str, report.mistakes), args.mistakes)
    if args.plot:
        from minnlp.training.reports import plot_confusion

        plot_confusion(report.classes, Path(args.plot))


def read_input(args: argparse.Namespace, path: str | None) -> tuple[list[str], str, str | None]:
    """The lines to annotate, their name, and their format if it is known. Each TEXT is a paragraph."""
    if args.text:
        lines = [line for text in args.text for line in (*text.splitlines(), "")]
        return lines, "the text", args.format or "text"
    return tagged_lines(path), path or "standard input", args.format


def write_lines(lines: Iterable[str], path: str | None) -> None:
    with open_output(path) as output:
        output.writelines(f"{line}\n" for line in lines)
