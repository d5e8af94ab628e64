"""Options and printing shared by every training command."""

import argparse
import os
import sys
from dataclasses import fields
from typing import Any

from minnlp.training.folder import Result
from minnlp.training.settings import CHOICES, TrainingSettings


def add_training_options(parser: argparse.ArgumentParser) -> None:
    """Adds -o and the trainer's settings. The batch size and the device belong to the task."""
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="new folder, or a run to resume")
    add = parser.add_argument_group("training (the preset supplies what is not given)").add_argument
    add("--epochs", type=int, metavar="N", help="passes over the data")
    add("--max-steps", type=int, metavar="N", help="updates; with --epochs, whichever ends first")
    add("--accumulate", type=int, metavar="N", help="batches in one update")
    add("--seed", type=int, metavar="N", help="decides the data order, dropout and new weights")
    add("--optimizer", choices=CHOICES["optimizer"])
    add("--learning-rate", "--lr", type=float, metavar="X", help="the peak rate")
    add("--weight-decay", type=float, metavar="X")
    add("--warmup", type=float, metavar="SHARE", help="share of the run over which the rate climbs")
    add("--decay", choices=CHOICES["decay"], help="how the rate falls after that")
    add("--clip", type=float, metavar="X", help="largest gradient norm")
    add("--precision", choices=CHOICES["precision"], help="auto is bf16 where the hardware has it")
    add("--evaluate-every", "--eval-every", type=int, metavar="N", help="steps (default: every epoch)")
    add("--patience", type=int, metavar="N", help="stop after N evaluations with no gain")
    add("--keep-best", action=argparse.BooleanOptionalAction, help="save the best model, not the last")
    add("--save-every", type=int, metavar="N", help="steps (default: every epoch)")
    add("--keep", type=int, metavar="N", help="checkpoints to keep, besides the best")
    add("--log-every", type=int, metavar="N", help="steps between records in history.jsonl")
    add("-q", "--quiet", dest="progress_bar", action="store_false", default=None, help="show no progress")


def given_settings(args: argparse.Namespace, task_settings: type) -> dict[str, Any]:
    """The options that were given and are fields of the trainer's settings, or of the task's."""
    names = [field.name for field in (*fields(task_settings), *fields(TrainingSettings))]
    return {name: value for name, value in vars(args).items() if name in names and value is not None}


def is_main_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def note(message: str) -> None:
    """A line on standard error, once however many processes run."""
    if is_main_process():
        print(message, file=sys.stderr)


def print_scores(result: Result) -> None:
    if is_main_process() and result.scores:
        print("validation " + ", ".join(f"{name} {value:.4f}" for name, value in result.scores.items()))
