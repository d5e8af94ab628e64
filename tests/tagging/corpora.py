"""A toy language in which tags depend on context and on spelling, written out in each format."""

import random
from dataclasses import replace
from string import ascii_letters

import torch

from minnlp.t5.checkpoint import save_model
from minnlp.testing.models import TINY, random_model
from tests.t5.folders import write_tokenizer

SMALL = {"epochs": 6, "hidden": (16,), "characters": 8, "affixes": 8, "embedding": 8, "learning_rate": 0.03}
SMALL |= {"dropout": 0.0, "input_dropout": 0.0, "batch_size": 8, "keep_best": False, "progress_bar": False}
EITHER = ["fish", "duck", "watch", "book"]  # a noun after "the", and else a verb


def sentences(count=80, seed=0):
    """Rows of a word, its part of speech, its chunk, and its role for the verb."""
    draw = random.Random(seed)

    def phrase(role):
        if draw.random() < 0.3:
            return [("".join(draw.choices("aeioulmn", k=5)).title(), "PROPN", "B-NP", role)]
        adjectives = [("old", "ADJ", "I-NP", "_")] * draw.randrange(2)
        return [("the", "DET", "B-NP", "_"), *adjectives, (draw.choice(EITHER), "NOUN", "I-NP", role)]

    return [
        [
            *phrase("ARG0"),
            (draw.choice(EITHER), "VERB", "B-VP", "V"),
            *phrase("ARG1"),
            (".", "PUNCT", "O", "_"),
        ]
        for _ in range(count)
    ]


def pairs(count=80, seed=0, column=1):
    return [[(row[0], row[column]) for row in sentence] for sentence in sentences(count, seed)]


def write(path, sentences, line):
    blocks = ("".join(line(n, *row) + "\n" for n, row in enumerate(each, start=1)) for each in sentences)
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path


def conllu(number, word, pos, chunk, role):
    return f"{number}\t{word}\t{word.lower()}\t{pos}\t{pos[:2]}\t_\t{int(role != 'V')}\tdep{role}\t_\t_"


def columns(number, word, pos, chunk, role):
    return f"{word} {pos} {chunk}"


def propositions(number, word, pos, chunk, role):
    return f"{conllu(number, word, pos, chunk, role)}\t{word + '.01' if role == 'V' else '_'}\t{role}"


def write_t5(folder):
    """A random T5 with a piece for each of the toy language's words. It spells names letter by letter."""
    pieces = [*ascii_letters, *(f"▁{word}" for word in ("the", "old", *EITHER))]
    model = random_model(replace(TINY, vocab_size=96))
    # Each head attends to one neighbour, which a few steps of training would not find.
    for head, offset in enumerate((-1, 0, 1)):
        bias = model.encoder.position_bias
        bias.table.weight.data[bias.bucket(torch.tensor(offset)), head] = 30
    save_model(model, folder)
    return write_tokenizer(folder, vocab_size=90, user_defined_symbols=",".join(pieces))
