from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import minnlp
from minnlp.errors import UsageError
from minnlp.fast.encoding import span_vectors
from minnlp.t5.config import END
from minnlp.t5.pieces import CONTEXT, WINDOW, one_span, split_words
from minnlp.t5.tokenizer import Tokenizer
from minnlp.testing.models import in_transformers, random_model
from minnlp.testing.strategies import configs, seeds
from tests.t5.folders import CORPUS, SMALL, write_tokenizer

CLOSE = {"atol": 2e-4, "rtol": 1e-4}
WORDS = [*" ".join(CORPUS[:3]).split(), "γάτα", "\u200b", "</s>", "<pad>"]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return Tokenizer(write_tokenizer(tmp_path_factory.mktemp("tokenizer")))


@settings(max_examples=20)
@given(
    config=configs, seed=seeds, sentences=st.lists(st.lists(st.sampled_from(WORDS), max_size=30), min_size=1)
)
@torch.no_grad()
def test_text_and_word_vectors_are_means_of_the_states_of_transformers_encoder(
    tokenizer, config, seed, sentences
):
    from transformers import T5EncoderModel

    model = random_model(replace(config, vocab_size=SMALL.vocab_size), seed)
    whole = in_transformers(model)
    theirs = T5EncoderModel(whole.config).eval()
    assert not theirs.load_state_dict(whole.state_dict(), strict=False).missing_keys
    t5, texts = minnlp.from_model(model, tokenizer), list(map(" ".join, sentences))

    def states(ids):
        return theirs(torch.tensor([list(ids)])).last_hidden_state[0]

    expected = torch.stack([states(tokenizer.encode(text)).mean(0) for text in texts])
    torch.testing.assert_close(t5.embed(texts), expected, **CLOSE)
    for words, vectors in zip(sentences, t5.embed(sentences), strict=True):
        ids, span_ids = split_words(tokenizer, words)
        by_word = states(ids.tolist()).split([(span_ids == each).sum() for each in [*range(len(words)), -1]])
        torch.testing.assert_close(vectors, torch.stack([each.mean(0) for each in by_word])[:-1], **CLOSE)


@torch.no_grad()
def test_a_long_text_is_read_to_its_end_in_windows(tokenizer):
    model = random_model(SMALL)
    t5, words = minnlp.from_model(model, tokenizer), ["cat", "sat"] * 500
    assert not torch.equal(t5.embed(" ".join(words)), t5.embed(" ".join([*words[:-1], "dog"])))
    (vectors,), (ids, span_ids) = t5.embed([words]), split_words(tokenizer, words)
    first = torch.tensor([[*ids[: WINDOW - CONTEXT - 1].tolist(), END]])
    expected = model.encoder_states(first, torch.ones_like(first))[0, : (span_ids == 0).sum()].mean(0)
    assert len(vectors) == 1000 and vectors.norm(dim=1).all()
    torch.testing.assert_close(vectors[0], expected, **CLOSE)


def test_worker_threads_change_no_vector():
    model, batch = random_model(SMALL), [one_span([5] * length + [END]) for length in range(0, 300, 20)]
    torch.testing.assert_close(span_vectors(model, batch, threads=2), span_vectors(model, batch))


def test_the_shape_follows_the_input(tokenizer):
    t5 = minnlp.from_model(random_model(SMALL), tokenizer)
    assert t5.embed("cat").shape == (SMALL.d_model,) and t5.embed([]).shape == (0, SMALL.d_model)
    assert [len(vectors) for vectors in t5.embed(iter([["a", "cat"], []]))] == [2, 0]
    torch.nn.Linear(SMALL.d_model, 1)(t5.embed(["cat"])).backward()  # they are ordinary tensors
    for mixed in (["cat", ["cat"]], [None], [[5, 1]]):
        with pytest.raises(UsageError, match="lists of words"):
            t5.embed(mixed)
