"""Check, layer by layer, that a model behaves as it does in transformers.

t5-small and flan-t5-small are checked against recordings. Any other model needs transformers installed.
Decoding starts from the model's generation_config.json.

example:
  minnlp verify --model flan-t5-small
"""

import argparse

from minnlp.cli.model_options import add_model_options
from minnlp.decoding.settings import Settings
from minnlp.errors import MinnlpError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser, precision=False)
    parser.add_argument("--live", action="store_true", help="run transformers even if there is a recording")


def run(args: argparse.Namespace) -> None:
    from minnlp.api import load
    from minnlp.t5.hub import find_model
    from minnlp.testing.observation import observe_minnlp
    from minnlp.testing.reference import observe_transformers, recording_for
    from minnlp.testing.verify import compare

    t5 = load(args.model, args.device)
    has_defaults = t5.settings(sample=False) != Settings()
    recording = None if args.live or has_defaults else recording_for(args.model)
    reference = recording or observe_transformers(find_model(args.model), with_defaults=True)
    checks = compare(observe_minnlp(t5, with_defaults=not recording), reference)
    for name, passed, finding in checks:
        print(f"{name:<12} {'ok' if passed else 'DIFFERS':<8} {finding}")
    against = "transformers' recorded outputs" if recording else "transformers"
    if failed := [check.name for check in checks if not check.passed]:
        raise MinnlpError(
            f"{args.model} differs from {against}, first at {failed[0]}; download the model again"
        )
    print(f"{args.model} matches {against}")
