"""What the commands `classifier`, `tagger` and `roles` share: each can train, evaluate and predict."""

import argparse
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from minnlp.cli.actions import action_parsers
from minnlp.cli.lines import add_line_options
from minnlp.cli.training_options import add_training_options, is_main_process, print_scores
from minnlp.data.output import check_output
from minnlp.errors import UsageError
from minnlp.metrics.classes import ClassReport
from minnlp.training.folder import Result

if TYPE_CHECKING:
    from minnlp.training.reports import Report


def add_actions(
    parser: argparse.ArgumentParser,
    summaries: Mapping[str, str],
    presets: Iterable[str],
    labelled: str,
    unlabelled: str,
) -> dict[str, argparse.ArgumentParser]:
    """The parsers of the three actions. `labelled` and `unlabelled` describe the files that they read."""
    actions = action_parsers(parser, summaries)

    add = actions["train"].add_argument
    add("file", metavar="FILE", help=labelled)
    add("--valid", metavar="FILE", help="validation data (default: examples held out of FILE)")
    add("--preset", choices=presets, default="default")
    add("--holdout", type=float, metavar="SHARE", help="share to hold out; 0 trains on all")
    add("--dropout", type=float, metavar="X")
    add = actions["train"].add_argument_group("for the preset t5").add_argument
    add("--model", metavar="NAME|DIR", help="a T5, or its encoder alone, to start from (default: t5-small)")
    add("--freeze", action="store_true", default=None, help="leave T5 as it is, and train only the head")
    add(
        "--encoder-rate", type=float, metavar="X", help="T5's learning rate, as a share of each weight's size"
    )
    add("--tuned-layers", type=int, metavar="N", help="train only T5's top N layers")
    add_training_options(actions["train"])

    add = actions["evaluate"].add_argument
    add("model", metavar="DIR")
    add("file", metavar="FILE", help=labelled)
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", metavar="FILE.png", help="draw the confusion matrix")

    actions["predict"].add_argument("model", metavar="DIR")
    add_line_options(actions["predict"], "TEXT", file=unlabelled)

    for name in ("evaluate", "predict"):
        help = "for a model with T5; bf16 and int8 are faster, and not exact"
        actions[name].add_argument("--precision", default="fp32", metavar="fp32|bf16|int8", help=help)

    for action in actions.values():
        action.add_argument(
            "--device", help="cpu, cuda, cuda:1 (default: cuda, if there is one and it helps)"
        )
    return actions


def print_validation(folder: str) -> None:
    """The scores and the report that a finished run has left in its folder."""
    from minnlp.training.reports import REPORT_TEXT

    result = Result.read(Path(folder))
    print_scores(result)
    if result.scores and is_main_process():
        print(Path(folder, REPORT_TEXT).read_text(encoding="utf-8"), end="")


def check_plot(args: argparse.Namespace) -> None:
    if args.plot and not args.plot.lower().endswith(".png"):
        raise UsageError(f"{args.plot}: the picture is a PNG; give a name that ends in .png")
    check_output(args.plot, args.file)


def show_report(report: "Report", classes: ClassReport, args: argparse.Namespace) -> None:
    """`classes` is drawn as the confusion matrix."""
    print(json.dumps(report.as_json(), ensure_ascii=False) if args.json else report)
    if args.plot:
        from minnlp.training.reports import plot_confusion

        plot_confusion(classes, Path(args.plot))
