"""A small T5, and pairs that it can learn."""

import random

import pytest
import torch

from minnlp.finetuning.finetune import choose_recipe, name_task, prepare
from minnlp.t5.checkpoint import save_model
from minnlp.t5.config import Config
from minnlp.t5.model import T5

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


def task_of(folder, pairs, preset="default", device="cpu", valid=(), **changes):
    recipe = choose_recipe(preset, changes)
    return prepare(pairs, valid, name_task("ro", "en", None), recipe, folder, torch.device(device))
