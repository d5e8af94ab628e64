import pytest
import torch

from minnlp.tagging import network, precomputed
from minnlp.tagging.batches import Corpus
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.settings import PRESETS
from minnlp.training.presets import choose_preset
from tests.tagging.corpora import pairs

SENTENCES = [["the"], ["a", "Fish"] * 20, *([word for word, _ in sentence] for sentence in pairs(20))]


@pytest.mark.parametrize(
    ("changes", "max_terms", "convolves"),
    [
        ({}, 10**6, False),
        ({"window": 1, "hidden": (7, 5), "activation": "relu"}, 10**6, False),
        ({"window": 9}, 10**6, False),
        ({"hidden": (55,), "residual": True}, 10**6, True),
        ({}, 100, True),
    ],
)
@torch.no_grad()
def test_precomputing_a_window_changes_no_state(monkeypatch, changes, max_terms, convolves):
    monkeypatch.setattr(precomputed, "MAX_TERMS", max_terms)
    monkeypatch.setattr(network, "TAGGING_BATCH_WORDS", 30)
    monkeypatch.setattr(network, "BATCHES_AT_ONCE", 2)
    torch.manual_seed(0)
    settings = choose_preset(PRESETS, "window", changes)
    lexicon = Lexicon.learn(SENTENCES, None, settings)
    reader, corpus = (
        network.SentenceEncoder(lexicon, settings).eval(),
        Corpus(SENTENCES, lexicon.vocabulary),
    )
    calls = []
    with reader.encoder.layers[0].register_forward_hook(lambda *_: calls.append(1)):
        batches = list(reader.encode_corpus(corpus))
    assert bool(calls) == convolves and sum(len(states) for _, states in batches) == len(SENTENCES)
    for rows, states in batches:
        torch.testing.assert_close(states[rows.is_word], reader(corpus, rows)[rows.is_word])
