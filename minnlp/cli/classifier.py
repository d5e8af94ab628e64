"""Train, evaluate and run a text classifier.

examples:
  minnlp classifier train reviews.csv -o reviews-model
  minnlp classifier evaluate reviews-model test.csv
  minnlp classifier predict reviews-model "A fine film." --explain
"""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from minnlp.classification.columns import Layout
from minnlp.classification.settings import PRESETS
from minnlp.cli.actions import action_parsers
from minnlp.cli.lines import add_line_options, input_path
from minnlp.cli.training_options import (
    add_training_options,
    check_plot_name,
    given_settings,
    note,
    print_report,
    print_result,
)
from minnlp.data.output import check_output, open_output, refuse_to_overwrite
from minnlp.data.sources import resolve
from minnlp.errors import UsageError
from minnlp.training.presets import choose_preset

if TYPE_CHECKING:
    from minnlp.classification.classifier import Classifier

LABELLED = "CSV, TSV, JSON Lines, Parquet or fastText lines; a path, a glob or hf://datasets/..."
LINES_AT_ONCE = 1024
ACTIONS = {
    "train": "train on labelled texts, or resume",
    "evaluate": "score a model on labelled texts",
    "predict": "print a class and its probability for each text",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = action_parsers(parser, ACTIONS)

    command = actions["train"]
    command.add_argument("file", metavar="FILE", help=LABELLED)
    command.add_argument("--valid", metavar="FILE", help="validation data (default: rows held out of FILE)")
    command.add_argument("--preset", choices=PRESETS, default="default")
    command.add_argument("--holdout", type=float, metavar="SHARE", help="share to hold out; 0 trains on all")
    command.add_argument("--batch-size", type=int, metavar="N")
    command.add_argument("--hidden", type=int, metavar="N", help="hidden units, for the preset textbook")
    command.add_argument("--dropout", type=float, metavar="X")
    command.add_argument(
        "--rare-class-boost", type=float, metavar="X", help="0 for accuracy, to 1 for recall"
    )
    add_layout_options(command)
    add_training_options(command)

    command = actions["evaluate"]
    command.add_argument("model", metavar="DIR")
    command.add_argument("file", metavar="FILE", help=LABELLED)
    command.add_argument("--json", action="store_true", help="print the report as JSON")
    command.add_argument("--plot", metavar="FILE.png", help="draw the confusion matrix")
    add_layout_options(command)

    command = actions["predict"]
    command.add_argument("model", metavar="DIR")
    add_line_options(command, "TEXT", file="a text on each line, or a table")
    command.add_argument("--json", action="store_true", help="JSON Lines, with every class's probability")
    command.add_argument("--explain", action="store_true", help="show the words that drove each decision")
    add_layout_options(command)


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("columns, by name or by number from 1 (default: worked out)").add_argument
    add("--label", metavar="COLUMN")
    add(
        "--text",
        dest="text_columns",
        metavar="COLUMN",
        action="append",
        default=[],
        help="repeat it to join several",
    )
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")


def run(args: argparse.Namespace) -> None:
    action = {"train": train, "evaluate": evaluate, "predict": predict}[args.action]
    action(args, Layout(args.label, tuple(args.text_columns), args.header))


def train(args: argparse.Namespace, layout: Layout) -> None:
    own = ("holdout", "batch_size", "hidden", "dropout", "rare_class_boost")
    settings = choose_preset(PRESETS, args.preset, given_settings(args, *own))

    from minnlp.classification.fit import fit

    result = fit(args.file, args.valid, args.output, settings, layout, log=note)
    print_result(result, args.output)
    print_report(result, args.output)


def evaluate(args: argparse.Namespace, layout: Layout) -> None:
    from minnlp.classification.classifier import Classifier
    from minnlp.classification.examples import read_examples

    check_plot_name(args.plot)
    check_output(args.plot)
    classifier = Classifier.load(args.model)
    examples = read_examples(args.file, layout, classifier.layout)
    note(examples.describe())
    report = classifier.evaluate(examples)
    print(json.dumps(report.as_json(), ensure_ascii=False) if args.json else report)
    if args.plot:
        from minnlp.training.reports import plot_confusion

        plot_confusion(report, Path(args.plot))


def predict(args: argparse.Namespace, layout: Layout) -> None:
    from minnlp.classification.classifier import Classifier
    from minnlp.classification.unlabelled import read_texts

    path = input_path(args)
    if layout.names() and not path:
        raise UsageError("--text and --label name columns; give the table with -i FILE")
    refuse_to_overwrite(args.output, *(resolve(path) if path else ()))  # a pattern's matches too
    classifier = Classifier.load(args.model)
    texts = iter(args.text) if args.text else read_texts(path, layout, classifier.layout, say=note)
    at_once = 1 if not path and not args.text and sys.stdin.isatty() else LINES_AT_ONCE
    with open_output(args.output) as output:
        lines = json_lines if args.json else plain_lines
        while batch := list(islice(texts, at_once)):
            print(*lines(classifier, batch, args.explain), sep="\n", file=output, flush=True)


def plain_lines(classifier: "Classifier", texts: list[str], explain: bool) -> Iterator[str]:
    reasons = iter(classifier.explain(texts) if explain else ())
    for text, (label, probability) in zip(texts, classifier.predict(texts), strict=True):
        line = f"{label}\t{probability:.4f}"
        if explain:  # the leading word keeps a spreadsheet from taking the user's text for a formula
            line += "\twords: " + ", ".join(f"{words} ({part:.2f})" for words, part in next(reasons))
        yield line if text.strip() else ""


def json_lines(classifier: "Classifier", texts: list[str], explain: bool) -> Iterator[str]:
    names, reasons = classifier.classes.names, iter(classifier.explain(texts) if explain else ())
    for text, row in zip(texts, classifier.probabilities(texts), strict=True):
        shares = {name: round(share, 6) for name, share in zip(names, row.tolist(), strict=True)}
        label = names[row.argmax()]
        record = {"label": label, "probability": shares[label], "probabilities": shares}
        if explain:
            record["words"] = {words: round(part, 4) for words, part in next(reasons)}
        yield json.dumps(record if text.strip() else dict.fromkeys(record), ensure_ascii=False)
