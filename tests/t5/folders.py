"""Tiny model folders with real tokenizer files, for tests that change one thing in them."""

import io
import json
from dataclasses import replace
from functools import cache

import sentencepiece

from minnlp.t5.checkpoint import save_model
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.testing.models import TINY, random_model

CORPUS = ["The cat sat on the mat.", "A dog isn't a cat, it's a dog!", "Is the hat on a 'red' cat?"] * 3
PIECES, SENTINELS = 36, 3
SMALL = replace(TINY, vocab_size=48)  # with room for a few added tokens


@cache
def spiece_model(**options):
    written = io.BytesIO()
    ids = {"pad_id": PAD, "eos_id": END, "unk_id": UNKNOWN, "bos_id": -1}
    defaults = {"vocab_size": PIECES, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1, **ids}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_writer=written, **defaults | options
    )
    return written.getvalue()


def edit_json(path, **changes):
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    path.write_text(json.dumps(stored | changes), encoding="utf-8")


def write_tokenizer(folder, **options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "spiece.model").write_bytes(spiece_model(**options))
    edit_json(folder / "tokenizer_config.json", tokenizer_class="T5Tokenizer", extra_ids=SENTINELS)
    return folder


def write_model(folder, config=SMALL, seed=0):
    save_model(random_model(config, seed), folder)
    return write_tokenizer(folder)
