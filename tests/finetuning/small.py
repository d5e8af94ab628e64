"""A small T5, and pairs that it can learn."""

import random

import pytest
import torch
from safetensors.torch import load_file

from minnlp.finetuning.finetune import choose_recipe, name_task, prepare
from minnlp.t5.checkpoint import save_model
from minnlp.t5.config import Config
from minnlp.t5.model import T5
from tests.t5.folders import write_model

NUMBERS = {"unu": "one", "doi": "two", "trei": "three", "patru": "four", "cinci": "five"}
SMALL = Config(d_model=32, d_head=8, d_hidden=64, heads=4, encoder_layers=1, decoder_layers=1)
EXACT = {"source": "ro", "to": "en", "precision": "fp32", "device": "cpu", "progress_bar": False}


def counting(count, seed=0):
    draw = random.Random(seed)
    sentences = [draw.choices(list(NUMBERS), k=draw.randint(4, 5)) for _ in range(count)]
    return [(" ".join(words), " ".join(map(NUMBERS.get, words))) for words in sentences]


@pytest.fixture(scope="session")
def small(t5, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    torch.manual_seed(0)
    save_model(T5(SMALL), folder)
    t5.tokenizer.save(folder)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Its vocabulary has only a few letters."""
    return write_model(tmp_path_factory.mktemp("tiny"))


def task_of(folder, pairs, preset="default", device="cpu", valid=(), prefix=None, **changes):
    text_task = name_task(None, None, prefix) if prefix else name_task("ro", "en", None)
    return prepare(pairs, valid, text_task, choose_recipe(preset, changes), folder, torch.device(device))


def gradients_of(loss, model):
    """By a backward pass, as in training: `torch.autograd.grad` would miss what InPlaceEmbedding adds."""
    model.zero_grad()
    loss.backward()
    return [weight.grad for weight in model.parameters()]


def weights(folder):
    return load_file(folder / "model.safetensors")


def write_pairs(folder, pairs):
    for name, side in zip(("a.ro", "a.en"), zip(*pairs, strict=True), strict=True):
        (folder / name).write_text("\n".join(side) + "\n", encoding="utf-8")
    return [str(folder / "a.ro"), str(folder / "a.en")]
