"""Train, evaluate and run a text classifier.

examples:
  minnlp classifier train reviews.csv -o reviews-model
  minnlp classifier train reviews.csv -o better-model --preset t5
  minnlp classifier evaluate reviews-model test.csv
  minnlp classifier predict reviews-model "A fine film." --explain
"""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from minnlp.classification.columns import Layout
from minnlp.classification.settings import PRESETS, ClassifierSettings
from minnlp.cli.lines import input_path
from minnlp.cli.supervised import add_actions, check_plot, print_validation, show_report
from minnlp.cli.training_options import given_settings, note
from minnlp.data.output import open_output, refuse_to_overwrite
from minnlp.data.sources import resolve
from minnlp.errors import UsageError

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
    actions = add_actions(parser, ACTIONS, PRESETS, LABELLED, "a text on each line, or a table")

    add = actions["train"].add_argument
    add("--batch-size", type=int, metavar="N")
    add("--hidden", type=int, metavar="N", help="hidden units, for the presets textbook and t5")
    add("--max-rows", type=int, metavar="N", help="rows that the preset t5 trains T5 on; 0 is all")
    add("--rare-class-boost", type=float, metavar="X", help="0 for accuracy, to 1 for recall")

    add = actions["predict"].add_argument
    add("--json", action="store_true", help="JSON Lines, with every class's probability")
    add("--explain", action="store_true", help="show the words that drove each decision")

    for action in actions.values():
        columns = action.add_argument_group("columns, by name or by number from 1 (default: worked out)")
        add = columns.add_argument
        add("--label", metavar="COLUMN")
        add("--text", dest="columns", metavar="COLUMN", action="append", help="repeat it to join several")
        add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")


def run(args: argparse.Namespace) -> None:
    action = {"train": train, "evaluate": evaluate, "predict": predict}[args.action]
    action(args, Layout(args.label, tuple(args.columns or ()), args.header))


def train(args: argparse.Namespace, layout: Layout) -> None:
    from minnlp.classification.fit import train_classifier

    settings = given_settings(args, ClassifierSettings)
    options = {name: getattr(args, name) for name in ("valid", "preset", "model", "device")}
    train_classifier(args.file, args.output, layout=layout, log=note, **options, **settings)
    print_validation(args.output)


def evaluate(args: argparse.Namespace, layout: Layout) -> None:
    from minnlp.classification.classifier import Classifier
    from minnlp.classification.examples import read_examples

    check_plot(args)
    classifier = Classifier.load(args.model, args.device, args.precision)
    examples = read_examples(args.file, layout, classifier.layout)
    note(examples.describe())
    report = classifier.evaluate(examples)
    show_report(report, report, args)


def predict(args: argparse.Namespace, layout: Layout) -> None:
    from minnlp.classification.classifier import Classifier
    from minnlp.classification.unlabelled import read_texts

    path = input_path(args)
    if layout.names() and not path:
        raise UsageError("--text and --label name columns; give the table with -i FILE")
    refuse_to_overwrite(args.output, *(resolve(path) if path else ()))  # a pattern's matches too
    classifier = Classifier.load(args.model, args.device, args.precision)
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
