"""Random T5s behind the real API. Their texts are ids, written out."""

from types import SimpleNamespace

import torch

from minnlp.api import Pipeline
from minnlp.fast.engine import Engine
from minnlp.testing.models import TINY, random_model


class Numbers:
    files = SimpleNamespace(cleans_up=False)

    def __init__(self):
        self.pieces = {id: f"▁{id}" for id in range(30)}

    def encode(self, text):
        return [int(word) for word in text.split() if word.isdigit()]

    def decode(self, ids, **_):
        return " ".join(map(str, ids))


def toy(config=TINY, seed=0):
    return Pipeline(Engine(random_model(config, seed), private=True), Numbers())


def texts(sources):
    return [" ".join(map(str, source)) for source in sources]


def assert_near(actual, expected, name=""):
    size = max(1, expected.nan_to_num(neginf=0).abs().max().item())
    torch.testing.assert_close(actual, expected, atol=3e-4 * size, rtol=0, msg=lambda why: f"{name}: {why}")
