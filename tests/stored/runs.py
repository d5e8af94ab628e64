"""Four tiny training runs. Release 0.2.0 ran this file as a script to write the folder release_runs.

For each run it holds the folder as Ctrl-C left it, and the weights with which the unbroken run ended.
"""

import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from sentencepiece import sentencepiece_model_pb2
from torch.optim.optimizer import register_optimizer_step_post_hook

import minnlp
from minnlp.t5.hub import find_model

STORED = Path(__file__).parent / "release_runs"
INPUTS = STORED / "inputs"
STEPS_BEFORE_STOPPING = 3
COMMON = {"precision": "fp32", "progress_bar": False, "keep": 1, "keep_best": False}
NARROW = {"epochs": 2, "hidden": (3,), "characters": 0, "affixes": 2, "embedding": 2, "batch_size": 4}
PAIRS = [
    ("Și țara este mică.", "And the country is small."),
    ("Bună ziua, „domnule”!", 'Good day, "sir"!'),
    ("Ţara are 3 munţi.", "The country has 3 mountains."),
    ("Da.", "Yes."),
] * 3


def classifier(folder):
    """Its third class is so small that the release held out none of its rows."""
    minnlp.train_classifier(INPUTS / "topics.csv", folder, **COMMON)


def tagger(folder):
    minnlp.train_tagger(
        INPUTS / "chunks.txt", folder, vectors=INPUTS / "vectors.txt", vectors_only=True, **NARROW, **COMMON
    )


def roles(folder):
    minnlp.train_roles(INPUTS / "roles.conllu", folder, role_hidden=(3,), **NARROW, **COMMON)


def finetune(folder):
    with tempfile.TemporaryDirectory() as scratch:
        model = shutil.copytree(INPUTS / "t5", Path(scratch, "t5"))
        (model / "spiece.model").write_bytes(small_vocabulary())
        options = {"source": "ro", "to": "en", "valid": PAIRS[3:4], "batch_size": 2, "device": "cpu"}
        minnlp.finetune(PAIRS, folder, model=model, **options, **COMMON)


def small_vocabulary():
    """T5's special tokens and single characters."""
    model = sentencepiece_model_pb2.ModelProto.FromString(
        (find_model("t5-small") / "spiece.model").read_bytes()
    )
    model.pieces.sort(key=lambda piece: piece.type == piece.NORMAL and len(piece.piece) > 1)
    del model.pieces[3 + sum(len(piece.piece) == 1 for piece in model.pieces) :]
    return model.SerializeToString()


RUNS = (classifier, tagger, roles, finetune)


def record(run):
    with tempfile.TemporaryDirectory() as unbroken:
        run(Path(unbroken))
        shutil.copy(Path(unbroken, "model.safetensors"), STORED / f"{run.__name__}.safetensors")
    steps = []

    def interrupt(*_):
        steps.append(None)
        if len(steps) == STEPS_BEFORE_STOPPING:
            signal.raise_signal(signal.SIGINT)

    with register_optimizer_step_post_hook(interrupt), suppress(minnlp.MinnlpError):
        run(STORED / run.__name__)


if __name__ == "__main__":
    for run in RUNS:
        record(run)
