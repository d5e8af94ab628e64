import json
from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import minnlp
from minnlp import MinnlpError
from minnlp.t5.checkpoint import load_model, save_model
from minnlp.t5.hub import find_model
from minnlp.testing.models import TINY, in_transformers, random_model

SOURCE, TARGET = torch.tensor([[5, 9, 3, 7, 1]]), torch.tensor([[0, 4, 8]])
FLAN = replace(TINY, activation="gelu_new", gated=True, tied_head=False, scale_output=False)
UP = "encoder.block.0.layer.1.DenseReluDense.wi.weight"


def assert_same_logits(model, twin):
    torch.testing.assert_close(
        model(SOURCE, TARGET), twin(SOURCE, decoder_input_ids=TARGET).logits, atol=2e-4, rtol=1e-4
    )


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "config", [TINY, FLAN, replace(TINY, tied_head=False), replace(TINY, activation="silu", gated=True)]
)
@pytest.mark.parametrize("shard", ["5GB", "4KB"])
def test_folders_pass_both_ways(config, shard, tmp_path):
    model = random_model(config)
    twin = in_transformers(model)
    twin.save_pretrained(tmp_path / "theirs", max_shard_size=shard)
    assert (tmp_path / "theirs/model.safetensors.index.json").exists() == (shard == "4KB")
    loaded = load_model(tmp_path / "theirs")
    assert loaded.config == config
    assert (loaded.head.weight is loaded.embedding.weight) == config.tied_head
    assert_same_logits(loaded, twin)
    save_model(model, tmp_path / "ours")
    assert load_model(tmp_path / "ours").config == config
    assert_same_logits(model, transformers.T5ForConditionalGeneration.from_pretrained(tmp_path / "ours"))


def test_a_folder_as_transformers_4_wrote_it(tmp_path):
    model = random_model(FLAN).bfloat16()
    save_model(model, tmp_path)
    edit_config(tmp_path, scale_decoder_outputs=None, dense_act_fn=None, num_decoder_layers=None)
    tensors = load_file(tmp_path / "model.safetensors")
    tensors["encoder.embed_tokens.weight"] = tensors["shared.weight"].clone()
    save_file(tensors, tmp_path / "model.safetensors")
    assert torch.equal(load_model(tmp_path)(SOURCE, TARGET), model.float()(SOURCE, TARGET))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop(UP), f"{UP} is missing"),
        (lambda tensors: tensors.update(extra=torch.ones(1)), "extra has no place"),
        (lambda tensors: tensors.update({UP: torch.ones(2, 2)}), r"is \[2, 2\], not \[24, 16\]"),
        (lambda tensors: tensors.update({UP: tensors[UP].to(torch.int8)}), "without quantisation"),
        (
            lambda tensors: tensors.update({"decoder.embed_tokens.weight": torch.ones(24, 16)}),
            "differs from shared",
        ),
    ],
)
def test_wrong_tensors_are_named(change, message, tmp_path):
    save_model(random_model(), tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    change(tensors)
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(MinnlpError, match=message):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bart"}, "'bart'; minnlp runs only 't5'"),
        ({"tie_word_embeddings": False}, "lm_head.weight is missing"),
        ({"num_layers": 10**9}, "num_layers is 1000000000"),
        ({"d_model": "16"}, "d_model is '16'"),
        ({"dense_act_fn": "mish"}, "unknown activation"),
        ({"pad_token_id": 2}, "pad_token_id is 2"),
        ({"decoder_start_token_id": 2}, "decoder_start_token_id is 2"),
        ({"quantization_config": {"load_in_8bit": True}}, "quantization_config"),
        ({"transformers_weights": "other.safetensors"}, "transformers_weights"),
        ({"auto_map": {"AutoModel": "mine.Model"}}, "custom code"),
    ],
)
def test_wrong_configs_are_named(changes, message, tmp_path):
    save_model(random_model(), tmp_path)
    edit_config(tmp_path, **changes)
    with pytest.raises(MinnlpError, match=message):
        load_model(tmp_path)


def test_a_cut_off_file_a_pickle_and_no_tokenizer(tmp_path):
    save_model(random_model(), tmp_path)
    with pytest.raises(MinnlpError, match=r"no spiece\.model or tokenizer\.json"):
        minnlp.load(tmp_path)
    path = tmp_path / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(MinnlpError, match="cut off"):
        load_model(tmp_path)
    path.rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(MinnlpError, match="pickles are never opened"):
        load_model(tmp_path)


@pytest.mark.parametrize("name", ["t5-small", "flan-t5-small"])
def test_real_models_pass_from_transformers_to_minnlp_and_back(name, tmp_path):
    text = "Hello <extra_id_0> world, A666!"
    twin = transformers.T5ForConditionalGeneration.from_pretrained(find_model(name))
    tokenizer = transformers.AutoTokenizer.from_pretrained(find_model(name))
    twin.save_pretrained(tmp_path / "theirs")
    tokenizer.save_pretrained(tmp_path / "theirs")
    t5 = minnlp.load(tmp_path / "theirs", device="cpu")
    assert t5.tokenizer.encode(text) == tokenizer.encode(text)
    assert_same_logits(t5.model, twin)
    t5.save(tmp_path / "ours")
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "ours").encode(text) == tokenizer.encode(
        text
    )
    assert_same_logits(t5.model, transformers.T5ForConditionalGeneration.from_pretrained(tmp_path / "ours"))
