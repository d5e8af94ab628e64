"""Train, evaluate and run a semantic role labeller.

examples:
  minnlp roles train en_ewt-up-train.conllu --vectors glove.6B.50d.txt -o roles
  minnlp roles evaluate roles en_ewt-up-test.conllu
  minnlp roles predict roles "The Queen gave Alice a tart."
"""

import argparse

from minnlp.cli import tagging_options as shared
from minnlp.cli.lines import input_path
from minnlp.cli.supervised import print_validation
from minnlp.cli.training_options import given_settings, note
from minnlp.tagging.roles.settings import PRESETS, RoleSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = shared.add_actions(parser, PRESETS, "a Universal Propositions file")
    actions["predict"].add_argument("--format", choices=("text", "conllu"), help="default: worked out")


def run(args: argparse.Namespace) -> None:
    {"train": train, "evaluate": evaluate, "predict": predict}[args.action](args)


def train(args: argparse.Namespace) -> None:
    from minnlp.tagging.roles.fit import train_roles

    options = {name: getattr(args, name) for name in ("valid", "vectors", "preset", "model", "device")}
    train_roles(args.file, args.output, log=note, **options, **given_settings(args, RoleSettings))
    print_validation(args.output)


def evaluate(args: argparse.Namespace) -> None:
    shared.check_report_options(args)

    from minnlp.tagging.roles.labeller import RoleLabeller

    shared.show_report(RoleLabeller.load(args.model, args.device, args.precision).evaluate(args.file), args)


def predict(args: argparse.Namespace) -> None:
    from minnlp.tagging.roles.labeller import RoleLabeller

    path, labeller = input_path(args), RoleLabeller.load(args.model, args.device, args.precision)
    file = labeller.parse(*shared.read_input(args, path))
    shared.write_lines(labeller.relabel(file), args.output)
