"""Train, evaluate and run a tagger of parts of speech, chunks or entities.

examples:
  minnlp tagger train train.conllu --valid dev.conllu --vectors glove.6B.50d.txt -o english
  minnlp tagger train entities.conll --preset t5 -o entities
  minnlp tagger evaluate english test.conllu --mistakes mistakes.txt
  minnlp tagger predict english "Time flies like an arrow."
"""

import argparse

from minnlp.cli import tagging_options as shared
from minnlp.cli.lines import input_path
from minnlp.cli.supervised import print_validation
from minnlp.cli.training_options import given_settings, note
from minnlp.data.tagged import FORMATS
from minnlp.tagging.settings import PRESETS, TaggerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = shared.add_actions(
        parser, PRESETS, "CoNLL-U, a column file (tabs, spaces or CSV), word/TAG lines, JSON Lines or Parquet"
    )
    actions["train"].add_argument(
        "--crf", action=argparse.BooleanOptionalAction, help="score whole paths of tags (default: for spans)"
    )
    for command in actions.values():
        add = command.add_argument_group("layout (default: worked out)").add_argument
        add("--word", metavar="COLUMN", help="form, lemma, a column's name, or a number from 1")
        add("--tag", metavar="COLUMN", help="upos, xpos, misc:KEY, a column's name, or a number from 1")
        add("--format", choices=FORMATS)


def run(args: argparse.Namespace) -> None:
    {"train": train, "evaluate": evaluate, "predict": predict}[args.action](args)


def train(args: argparse.Namespace) -> None:
    from minnlp.tagging.fit import train_tagger

    names = ("valid", "vectors", "word", "tag", "format", "preset", "model", "device")
    options = {name: getattr(args, name) for name in names}
    train_tagger(args.file, args.output, log=note, **options, **given_settings(args, TaggerSettings))
    print_validation(args.output)


def evaluate(args: argparse.Namespace) -> None:
    shared.check_report_options(args)

    from minnlp.tagging.tagger import Tagger

    tagger = Tagger.load(args.model, args.device, args.precision)
    shared.show_report(tagger.evaluate(args.file, args.word, args.tag, args.format), args)


def predict(args: argparse.Namespace) -> None:
    from minnlp.tagging.tagger import Tagger

    path, tagger = input_path(args), Tagger.load(args.model, args.device, args.precision)
    lines, name, format = shared.read_input(args, path)
    shared.write_lines(tagger.retag(tagger.parse(lines, name, args.word, args.tag, format)), args.output)
