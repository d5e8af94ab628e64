"""Whatever transformers would act on in a model's folder is honoured, kept, or refused by name."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import minnlp
from minnlp import MinnlpError
from minnlp.cli.main import main
from minnlp.decoding.settings import Settings
from minnlp.errors import UsageError
from minnlp.t5 import checkpoint
from minnlp.t5.config import SPECIAL_IDS
from minnlp.t5.config_file import NUMBERS, read_config
from minnlp.t5.generation_config import KEYS, GenerationConfig
from minnlp.testing.reference import up_to_the_end
from minnlp.testing.strategies import configs, seeds
from tests.t5.folders import SMALL, edit_json, write_model

PROMPTS = ["The cat sat on the mat.", "Is <extra_id_0> a 'red' dog?"]
TASKS = {"summarization": {"prefix": "summarize: ", "num_beams": 4}}
generation_configs = st.fixed_dictionaries(
    {"max_length": st.integers(6, 12)},
    optional={
        "max_new_tokens": st.integers(5, 12),
        "min_length": st.integers(0, 14),
        "min_new_tokens": st.integers(0, 4),
        "num_beams": st.integers(1, 3),
        "length_penalty": st.sampled_from([0.0, 0.6, 2.0]),
        "early_stopping": st.sampled_from([True, False, "never"]),
        "no_repeat_ngram_size": st.integers(0, 3),
        "repetition_penalty": st.sampled_from([1.0, 1.7]),
        "eos_token_id": st.integers(1, 47)
        | st.lists(st.integers(1, 47), min_size=1, max_size=12, unique=True),
        "typical_p": st.just(1.0),
    },
)


def transformers_outputs(folder):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    rows = model.generate(**tokenizer(PROMPTS, padding=True, return_tensors="pt"), use_cache=False)
    outputs = up_to_the_end(rows, torch.tensor(model.generation_config.eos_token_id).flatten().tolist())
    return [(ids, tokenizer.decode(ids, skip_special_tokens=True)) for ids in outputs]


def our_outputs(folder):
    return [(output.ids, output.text) for output in minnlp.load(folder, "cpu").generate(PROMPTS, raw=True)]


@settings(max_examples=20)
@given(configs, seeds, st.sampled_from(["t5", "mt5"]), generation_configs, st.booleans(), st.booleans())
def test_random_folders_equal_transformers_and_still_do_once_saved(
    tmp_path_factory, config, seed, kind, generation, is_old, cleans_up
):
    config = replace(config, vocab_size=SMALL.vocab_size, scale_output=config.scale_output and kind == "t5")
    folder, saved = (
        write_model(tmp_path_factory.mktemp("model"), config, seed),
        tmp_path_factory.mktemp("saved"),
    )
    edit_json(folder / "tokenizer_config.json", clean_up_tokenization_spaces=cleans_up)
    if is_old:
        edit_json(folder / "config.json", **generation)
    else:
        edit_json(folder / "config.json", num_beams=5, min_length=3)  # the newer file overrules these
        edit_json(folder / "generation_config.json", **SPECIAL_IDS | generation)
    edit_json(folder / "config.json", model_type=kind, task_specific_params=TASKS)

    expected = transformers_outputs(folder)
    assert our_outputs(folder) == expected
    minnlp.load(folder, "cpu").save(saved)
    assert transformers_outputs(saved) == our_outputs(saved) == expected
    kept = transformers.AutoConfig.from_pretrained(saved)
    assert (kept.model_type, kept.task_specific_params) == (kind, TASKS)


@settings(max_examples=40)
@given(
    st.sampled_from(["t5", "mt5"]),
    st.fixed_dictionaries(
        {},
        optional={
            "num_layers": st.just(3),
            "num_hidden_layers": st.just(2),
            "hidden_size": st.just(8),
            "head_dim": st.just(5),
            "num_attention_heads": st.just(7),
            "feed_forward_proj": st.sampled_from(["relu", "gelu", "gated-gelu", "gated-silu"]),
            "dense_act_fn": st.just("silu"),
            "is_gated_act": st.booleans(),
            "tie_word_embeddings": st.booleans(),
            "scale_decoder_outputs": st.booleans(),
        },
    ),
)
def test_left_out_and_overriding_keys_mean_what_they_do_to_transformers(tmp_path_factory, kind, keys):
    path = tmp_path_factory.mktemp("config") / "config.json"
    edit_json(path, model_type=kind, **keys)
    ours, theirs = read_config(path), transformers.AutoConfig.from_pretrained(path.parent)
    assert [getattr(ours, name) for name in NUMBERS] == [getattr(theirs, key) for key, *_ in NUMBERS.values()]
    assert (ours.activation, ours.gated) == (theirs.dense_act_fn, theirs.is_gated_act)
    assert ours.scale_output == (kind == "t5" and theirs.scale_decoder_outputs)


def test_every_generation_setting_of_transformers_is_accounted_for():
    """If this fails after an upgrade, the new setting belongs in generation_config.py or in this list."""
    change_no_output = {
        *(
            "bos_token_id",
            "pad_token_id",
            "transformers_version",
            "_from_model_config",
            "remove_invalid_values",
        ),
        *("output_attentions", "output_hidden_states", "output_logits", "output_scores"),
        *("return_dict_in_generate", "low_memory", "prefill_chunk_size", "continuous_batching_config"),
        *("use_cache", "cache_config", "cache_implementation", "max_cache_len"),
        *("compile_config", "disable_compile"),
        # speculative decoding
        *("is_assistant", "num_assistant_tokens", "num_assistant_tokens_schedule", "assistant_early_exit"),
        *("assistant_confidence_threshold", "assistant_ensemble_weight", "assistant_lookbehind", "use_mtp"),
        *("target_lookbehind", "prompt_lookup_num_tokens", "max_matching_ngram_size", "speculation_type"),
    }
    assert set(transformers.GenerationConfig().to_dict()) - change_no_output == KEYS


@pytest.mark.parametrize(
    ("stored", "given", "expected"),
    [
        ({"num_beams": 4, "num_return_sequences": 3}, {"beams": 2}, Settings(beams=2, n_best=2)),
        ({"num_beams": 4}, {"n_best": 3}, Settings(beams=4, n_best=3)),
        ({"num_beams": 4, "top_k": 5}, {"sample": True}, Settings(sample=True, top_k=5)),
        ({"do_sample": True, "top_p": 0.9}, {"beams": 3}, Settings(beams=3)),
        ({"do_sample": True, "top_p": 0.9}, {"top_k": 3}, Settings(sample=True, top_p=0.9, top_k=3)),
        ({"temperature": 0.7, "typical_p": 0.5, "num_beam_groups": 2}, {}, Settings()),
        ({"min_length": 31}, {"max_new_tokens": 9}, Settings(max_new_tokens=9, min_new_tokens=9)),
        ({"max_length": 10**6, "eos_token_id": [1]}, {}, Settings(max_new_tokens=4096)),
    ],
)
def test_keywords_override_the_folder(stored, given, expected):
    assert GenerationConfig(stored).settings(given) == expected


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"suppress_tokens": [5], "forced_bos_token_id": 0}, r"forced_bos_token_id=0, suppress_tokens=\[5\]"),
        ({"decoder_start_token_id": 3}, "decoder_start_token_id=3"),
        ({"do_sample": True, "typical_p": 0.5}, "typical_p=0.5"),
        ({"num_beams": 4, "num_beam_groups": 2}, "num_beam_groups=2"),
        ({"num_beams": 4, "do_sample": True}, "sampling or beams"),
        ({"num_beams": "4"}, "beams is '4'"),
        ({"length_penalty": "long"}, "length_penalty is 'long'"),
    ],
)
def test_a_setting_that_we_lack_is_named(stored, message):
    with pytest.raises(MinnlpError, match=rf"generation_config\.json: .*{message}"):
        GenerationConfig(stored).settings({})
    with pytest.raises(UsageError, match=r"^unknown keyword beam; did you mean beams\?"):
        GenerationConfig(stored).settings({"beam": 2})


def test_the_commands_start_from_the_folder(tmp_path, capsys):
    def generate(*options):
        status = main(["generate", PROMPTS[0], "--model", str(tmp_path), "--json", *options])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    edit_json(write_model(tmp_path) / "generation_config.json", num_beams=3, min_length=9, max_length=5)
    output = generate("--n-best", "2")
    assert (len(output["ids"]), len(output["alternatives"])) == (4, 1)
    edit_json(tmp_path / "generation_config.json", bad_words_ids=[[7]])
    assert "bad_words_ids" in generate()
    assert len(generate("--ignore-generation-config", "--min-new-tokens", "6")["ids"]) > 6
    minnlp.load(tmp_path).save(tmp_path / "saved")
    assert GenerationConfig.read(tmp_path / "saved")["bad_words_ids"] == [[7]]


def test_the_dtype_of_the_old_weights_is_not_kept(tmp_path):
    edit_json(write_model(tmp_path) / "config.json", dtype="bfloat16", torch_dtype="bfloat16")
    minnlp.load(tmp_path).save(tmp_path)
    assert transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path).dtype == torch.float32


def test_an_encoder_alone_is_named(tmp_path):
    path = write_model(tmp_path) / "model.safetensors"
    save_file({name: each for name, each in load_file(path).items() if "decoder" not in name}, path)
    with pytest.raises(MinnlpError, match="holds only an encoder"):
        minnlp.load(tmp_path)


def test_a_model_that_was_changed_is_saved_truly_or_not_at_all(tmp_path):
    t5 = minnlp.load(write_model(tmp_path, replace(SMALL, tied_head=False)), "cpu")
    t5.model.head.weight = t5.model.embedding.weight = torch.nn.Parameter(torch.randn(50, SMALL.d_model))
    t5.save(tmp_path)
    t5.model.encoder.norm = torch.nn.LayerNorm(SMALL.d_model)
    with pytest.raises(MinnlpError, match=r"not saved.*final_layer_norm\.bias"):
        t5.save(tmp_path)
    assert torch.equal(minnlp.load(tmp_path, "cpu").model.head.weight, t5.model.embedding.weight)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("maps_files", [True, False], ids=["posix", "windows"])
def test_saving_into_the_folder_that_was_loaded(maps_files, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAPS_FILES", maps_files)
    t5 = minnlp.load(write_model(tmp_path), "cpu")
    assert (str(tmp_path) in Path("/proc/self/maps").read_text()) == maps_files
    before = t5.generate(PROMPTS[0], max_new_tokens=8).ids
    t5.save(tmp_path)
    assert minnlp.load(tmp_path, "cpu").generate(PROMPTS[0], max_new_tokens=8).ids == before
    write_model(tmp_path, seed=1)
    assert t5.generate([PROMPTS[0]] * 20, max_new_tokens=8)[0].ids == before  # enough to release the pages
