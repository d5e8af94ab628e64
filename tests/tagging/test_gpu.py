"""Taggers and role labellers that train on a GPU, and then predict on it as on a CPU."""

import pytest

from minnlp import RoleLabeller, Tagger, train_roles, train_tagger
from tests.tagging import corpora
from tests.tagging.corpora import pairs, sentences, write

pytestmark = pytest.mark.gpu
QUICK = {"epochs": 4, "batch_size": 8, "progress_bar": False}
WORDS = [[word for word, _ in sentence] for sentence in pairs(30, seed=1)]


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("default", {}),
        ("textbook", {}),
        ("window", {}),
        ("t5", {}),
        ("t5", {"freeze": True}),
        ("t5", {"tuned_layers": 1}),
    ],
)
def test_a_tagger_learns_on_a_gpu(preset, changes, tiny_t5, tmp_path):
    model = tiny_t5 if preset == "t5" else None
    tagger = train_tagger(
        pairs(column=2), tmp_path, preset=preset, model=model, learning_rate=0.02, **QUICK, **changes
    )
    assert next(tagger.network.parameters()).is_cuda
    assert tagger.evaluate(pairs(30, seed=1, column=2)).accuracy > 0.8
    assert tagger.tag(WORDS) == Tagger.load(tmp_path, "cpu").tag(WORDS)


@pytest.mark.parametrize("preset", ["default", "convolution", "t5"])
def test_a_role_labeller_learns_on_a_gpu(preset, tiny_t5, tmp_path):
    path = write(tmp_path / "train.conllu", sentences(200), corpora.propositions)
    model = tiny_t5 if preset == "t5" else None
    labeller = train_roles(path, tmp_path / "model", preset=preset, model=model, **QUICK)
    assert labeller.evaluate(path).f1 > 0.5
    assert labeller.label(WORDS) == RoleLabeller.load(tmp_path / "model", "cpu").label(WORDS)
