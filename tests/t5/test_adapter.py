"""Adapters that peft wrote."""

import shutil

import peft
import pytest
import torch
import transformers

import minnlp
from minnlp import MinnlpError
from minnlp.t5.checkpoint import load_model
from tests.t5.folders import edit_json, write_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")
IDS = torch.tensor([[5, 9, 20, 7, 1]])
SETTINGS = {
    "peft's defaults": {},
    "all layers": {"target_modules": "all-linear", "r": 3, "lora_alpha": 5, "use_rslora": True},
    "patterns": {"rank_pattern": {"v": 2}, "alpha_pattern": {"EncDecAttention.q": 20}},
    "the tied head": {"target_modules": ["q", "lm_head"]},
    "whole modules": {"modules_to_save": ["lm_head", "final_layer_norm"]},
}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("base"))


def write_adapter(base, folder, rows=None, **settings):
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(base)
    model.resize_token_embeddings(rows, mean_resizing=False)
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_2_SEQ_LM", **settings)).eval()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize("settings", [*SETTINGS.values(), {"rows": 60}], ids=[*SETTINGS, "resized"])
def test_the_logits_are_pefts(base, settings, tmp_path):
    expected = write_adapter(base, tmp_path, **settings)(input_ids=IDS, decoder_input_ids=IDS).logits
    torch.testing.assert_close(minnlp.load(tmp_path, "cpu").model(IDS, IDS), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("beside_the_weights", [False, True])
def test_the_fast_path_sees_the_adapter(base, beside_the_weights, tmp_path):
    """So many prompts make it pack the weights, and give back the memory of those that a file holds."""
    reference = write_adapter(base, tmp_path, target_modules="all-linear")
    if beside_the_weights:
        shutil.copytree(base, tmp_path, dirs_exist_ok=True)
        edit_json(tmp_path / "adapter_config.json", base_model_name_or_path="moved/away/since")
    expected = reference.generate(input_ids=IDS, max_new_tokens=8)[0, 1:].tolist()
    t5, prompt = minnlp.load(tmp_path, "cpu"), IDS[0].tolist()
    assert minnlp.load(base, "cpu").generate(prompt, max_new_tokens=8).ids != expected
    for count in (1, 40, 1):
        assert t5.generate([prompt] * count, max_new_tokens=8)[0].ids == expected
    t5.save(tmp_path / "merged")
    assert minnlp.load(tmp_path / "merged", "cpu").generate(prompt, max_new_tokens=8).ids == expected


def test_what_would_give_other_results_than_peft_is_refused(base, tmp_path):
    write_adapter(base, tmp_path / "good")
    for changes, message in [
        ({"peft_type": "IA3"}, "only LoRA"),
        ({"use_dora": True}, "use_dora"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights"),
        ({"base_model_name_or_path": None}, "is empty"),
        ({"base_model_name_or_path": "./moved/away/since"}, "base_model_name_or_path leads to"),
        ({"base_model_name_or_path": str(tmp_path / "bad")}, "base_model_name_or_path leads to"),
        ({"lora_alpha": "8"}, "lora_alpha"),
    ]:
        shutil.copytree(tmp_path / "good", tmp_path / "bad", dirs_exist_ok=True)
        edit_json(tmp_path / "bad/adapter_config.json", **changes)
        with pytest.raises(MinnlpError, match=message):
            minnlp.load(tmp_path / "bad")
    write_adapter(base, tmp_path / "embeddings", target_modules=["shared"])
    with pytest.raises(MinnlpError, match=r"cannot apply its tensor shared\.lora_embedding_A"):
        minnlp.load(tmp_path / "embeddings")
    (tmp_path / "good/adapter_model.safetensors").write_bytes(b"cut")
    with pytest.raises(MinnlpError, match="damaged"):
        minnlp.load(tmp_path / "good")


def test_an_adapter_is_neither_ignored_nor_applied_twice(base, tmp_path):
    write_adapter(base, tmp_path)
    for action in (load_model, minnlp.load(tmp_path).save):
        with pytest.raises(MinnlpError, match=r"adapter_config\.json: .*merge"):
            action(tmp_path)
