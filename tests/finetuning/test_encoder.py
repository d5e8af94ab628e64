import pickle
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.errors import MinnlpError, MinnlpWarning
from minnlp.finetuning import encoder as encoder_module
from minnlp.finetuning.encoder import TextEncoder
from minnlp.t5.checkpoint import load_model
from minnlp.t5.pieces import one_span
from minnlp.testing.strategies import batches
from tests.t5.folders import SMALL, write_model, write_tokenizer

CLOSE = {"atol": 2e-4, "rtol": 1e-3}
DEEP = replace(SMALL, encoder_layers=3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("t5"), DEEP)


def one_by_one(model, sources):
    ids = [torch.tensor([source]) for source in sources]
    return torch.stack([model.encoder_states(each, torch.ones_like(each))[0].mean(0) for each in ids])


def gradients(model, vectors):
    model.zero_grad()
    vectors.sin().sum().backward()
    return {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}


@settings(max_examples=12)
@given(sources=batches(longest=40, most=8), layers=st.sampled_from([1, 2, None]), embeddings=st.booleans())
def test_packed_training_has_the_vectors_and_gradients_of_one_text_at_a_time(
    folder, sources, layers, embeddings
):
    encoder, whole = TextEncoder.load(folder), load_model(folder)
    encoder.tune(layers, embeddings, dropout=0.0)
    batch, expected = list(map(one_span, sources)), one_by_one(whole, sources)
    torch.testing.assert_close(encoder.vectors(batch), expected, **CLOSE)
    vectors = encoder.train()(batch)
    torch.testing.assert_close(vectors, expected, **CLOSE)
    found, wanted = gradients(encoder.model, vectors), gradients(whole, expected)
    assert {name.split(".")[2] for name in found if ".layers." in name} == set("012"[-(layers or 3) :])
    assert ("embedding.weight" in found) == embeddings
    assert len(found) == len(encoder.parameter_groups(1.0))
    torch.testing.assert_close(found, {name: wanted[name] for name in found}, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(("layers", "rate"), [(2, 0.004), (6, 0.004), (12, 0.002)])
def test_a_deeper_encoder_gets_a_lower_rate_by_default(tmp_path, layers, rate):
    encoder = TextEncoder.load(write_model(tmp_path, replace(SMALL, encoder_layers=layers)))
    encoder.tune(1)
    by_default, given = ([group["lr"] for group in encoder.parameter_groups(each)] for each in (None, rate))
    assert by_default == pytest.approx(given)


def test_a_batch_too_large_for_memory_has_the_same_gradients(folder, monkeypatch):
    encoder = TextEncoder.load(folder)
    encoder.tune(2, dropout=0.0)
    batch = [encoder.split_words(["cat", "dog"] * count) for count in (200, 3, 40)]
    at_once = gradients(encoder.model, encoder.train()(batch))
    monkeypatch.setattr(encoder_module, "CPU_TOKENS", 600)
    torch.testing.assert_close(gradients(encoder.model, encoder(batch)), at_once, atol=2e-2, rtol=1e-3)


def test_training_drops_out_even_under_autocast_and_vectors_never_do(folder):
    encoder = TextEncoder.load(folder)
    encoder.tune(1, dropout=0.5)
    batch = [encoder.split_text("The cat sat on the mat.")]
    calm = encoder.vectors(batch)
    with torch.autocast("cpu", torch.bfloat16):
        assert not torch.allclose(encoder.train()(batch), calm, atol=0.01)
        torch.testing.assert_close(encoder.vectors(batch), calm)


def test_vectors_follow_the_weights_through_training_saving_and_pickling(folder, tmp_path):
    encoder = TextEncoder.load(folder)
    encoder.tune()
    batch = [encoder.split_text("The cat sat on the mat. " * 20)]
    before, optimizer = encoder.vectors(batch), torch.optim.Adam(encoder.parameter_groups(0.1))
    encoder.train()(batch).sum().backward()
    optimizer.step()
    after = encoder.eval().vectors(batch)
    assert not torch.allclose(after, before, atol=0.01)
    torch.testing.assert_close(after, encoder(batch), **CLOSE)
    encoder.save(tmp_path)
    for copy in (TextEncoder.load_saved(tmp_path), pickle.loads(pickle.dumps(encoder))):
        torch.testing.assert_close(copy.vectors(batch), after)


@pytest.mark.parametrize("tied", [True, False])
def test_encoder_folders_go_to_transformers_and_back(tmp_path, tied):
    from transformers import T5EncoderModel

    config = replace(SMALL, tied_head=tied, scale_output=tied, gated=not tied)
    ours = TextEncoder.load(write_model(tmp_path / "whole", config))
    ours.save(tmp_path)
    theirs, report = T5EncoderModel.from_pretrained(tmp_path / "encoder", output_loading_info=True)
    assert not any(report.values())
    theirs.save_pretrained(write_tokenizer(tmp_path / "theirs"))
    pieces = ours.split_text("A dog isn't a cat.")
    expected = theirs(torch.tensor([pieces.ids.tolist()])).last_hidden_state.mean(1)
    for encoder in (ours, TextEncoder.load(tmp_path / "theirs")):
        torch.testing.assert_close(encoder.vectors([pieces]), expected, **CLOSE)


def test_an_adapter_is_merged_into_the_encoder(folder, tmp_path):
    from tests.t5.test_adapter import write_adapter

    theirs, ids = write_adapter(folder, tmp_path).get_encoder(), [5, 6, 7, 1]
    expected = theirs(torch.tensor([ids])).last_hidden_state.mean(1)
    torch.testing.assert_close(TextEncoder.load(tmp_path).vectors([one_span(ids)]), expected, **CLOSE)


def test_a_saved_folder_without_its_encoder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(MinnlpError, match="has no encoder/config"):
        TextEncoder.load_saved(tmp_path)


def test_text_that_the_vocabulary_cannot_spell_is_refused(folder):
    encoder = TextEncoder.load(folder)
    encoder.check_spelling(["The cat sat 🙂 {} 123", ""])
    with pytest.warns(MinnlpWarning, match=r"cannot spell 10% of the training text \(such as γάτα\)"):
        encoder.check_spelling(["the cat"] * 6 + ["γάτα"])
    with pytest.raises(MinnlpError, match=r"cannot spell 70% .* use the default preset"):
        encoder.check_spelling(["cat", "μια γάτα"])
