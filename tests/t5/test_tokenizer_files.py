"""Tokenizers other than the stock one: each gives transformers' ids and text, or is refused by name."""

import copy
import json
import pickle

import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AddedToken

from minnlp import MinnlpError
from minnlp.t5.tokenizer import Tokenizer
from minnlp.t5.tokenizer_files import GENERAL_CLASSES
from tests.t5.folders import edit_json, spiece_model, write_tokenizer

NEW = ["{", "<hl>", "<hl", "cat", "ca", "Ｑ", "x²", "\n", "  ", "a b"]
PARTS = [
    *NEW,
    " ",
    " ",
    "The",
    "a",
    "Q",
    "x2",
    "▁",
    "\x1c",
    "é",
    "</s>",
    "<pad>",
    "<extra_id_1>",
    "<sep>",
    "＜sep＞",
]
texts = st.lists(st.lists(st.sampled_from(PARTS), max_size=7).map("".join), min_size=12, max_size=12)
flags = dict.fromkeys(["special", "normalized", "single_word", "lstrip", "rstrip"], st.booleans())
added_tokens = st.lists(st.builds(AddedToken, st.sampled_from(NEW), **flags), max_size=3, unique_by=str)
trainings = st.sampled_from(
    [
        {},
        {"normalization_rule_name": "nmt_nfkc_cf"},  # lower-casing
        {"normalization_rule_name": "identity"},
        {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
        {"byte_fallback": True, "vocab_size": 300},  # as in mT5
        {"user_defined_symbols": "<hl>"},
    ]
)


def assert_equal(folder, probes):
    ours, theirs = Tokenizer(folder), transformers.AutoTokenizer.from_pretrained(folder)
    assert len(ours) == len(theirs)
    for text in probes:
        ids = ours.encode(text)
        assert ids == theirs.encode(text), text
        assert ours.decode(ids, True, ours.files.cleans_up) == theirs.decode(ids)
        assert ours.decode(ids, False, ours.files.cleans_up) == theirs.decode(ids, skip_special_tokens=True)


def saved_by_transformers(folder):
    transformers.AutoTokenizer.from_pretrained(write_tokenizer(folder)).save_pretrained(folder)
    return json.loads((folder / "tokenizer.json").read_bytes())


@settings(max_examples=40)
@given(trainings, added_tokens, st.sampled_from(["5", "4", "4, slow", "3"]), texts, st.data())
def test_random_tokenizers_equal_transformers_and_still_do_once_saved(
    tmp_path_factory, training, tokens, version, probes, data
):
    folder = write_tokenizer(tmp_path_factory.mktemp("tokenizer"), **training)
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    theirs.add_tokens(tokens)
    named = data.draw(st.sampled_from([{}, {"sep_token": "<sep>"}]))
    theirs.add_special_tokens(named)
    listed = theirs.added_tokens_decoder
    if version in ("5", "4"):
        theirs.save_pretrained(folder)
    if version == "5":
        (folder / "spiece.model").unlink()
    elif version == "3":
        edit_json(folder / "added_tokens.json", **{str(token): id for id, token in listed.items() if id > 2})
        edit_json(folder / "special_tokens_map.json", **named)
    else:
        states = {id: token.__getstate__() for id, token in listed.items()}
        edit_json(folder / "tokenizer_config.json", added_tokens_decoder=states, **named)
    switches = ["clean_up_tokenization_spaces", "split_special_tokens", "legacy", "add_prefix_space"]
    edit_json(
        folder / "tokenizer_config.json",
        **data.draw(st.dictionaries(st.sampled_from(switches), st.booleans())),
    )
    assert_equal(folder, probes)

    saved = write_tokenizer(tmp_path_factory.mktemp("saved"), vocab_size=30)  # holds another model's files
    Tokenizer(folder).save(saved)
    assert {file.name: file.read_bytes() for file in saved.iterdir()} == {
        file.name: file.read_bytes() for file in folder.iterdir()
    }


def test_tokenizer_json_wins_over_spiece_model(tmp_path):
    saved_by_transformers(tmp_path)
    (tmp_path / "spiece.model").write_bytes(spiece_model(normalization_rule_name="nmt_nfkc_cf"))
    assert_equal(tmp_path, ["The cat sat."])


@pytest.mark.parametrize("kind", GENERAL_CLASSES)
def test_a_general_class_is_taken_only_with_the_steps_of_t5(kind, tmp_path):
    saved_by_transformers(tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", tokenizer_class=kind)
    assert_equal(tmp_path, ["The cat <extra_id_0> sat. ", " a  b"])
    edit_json(tmp_path / "tokenizer.json", post_processor=None)
    with pytest.raises(MinnlpError, match=f"is a {kind}"):
        Tokenizer(tmp_path)


@pytest.mark.parametrize("kind", ["ByT5Tokenizer", "CanineTokenizer", "AlbertTokenizer"])
def test_a_class_with_steps_of_its_own_is_refused_beside_the_tokenizer_json_of_t5(kind, tmp_path):
    saved_by_transformers(tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", tokenizer_class=kind)
    with pytest.raises(MinnlpError, match=f"is a {kind}"):
        Tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda full: full.update(normalizer={"type": "Lowercase"}), "has a Lowercase step"),
        (lambda full: full["pre_tokenizer"]["pretokenizers"].append({"type": "Digits"}), "has a Digits step"),
        (lambda full: full["model"].update(type="BPE"), "is a BPE model"),
        (lambda full: full["model"].update(byte_fallback=True), "byte_fallback"),
        (lambda full: full["model"].update(unk_id=0), "unk_id 0"),
        (lambda full: full["added_tokens"][-1].update(id=99), "'<extra_id_0>' as 99"),
        (lambda full: full["model"].pop("vocab"), "damaged"),
        (lambda full: full["normalizer"].update(precompiled_charsmap="AAAA"), "damaged"),
    ],
)
def test_another_tokenizer_json_is_refused(change, message, tmp_path):
    full = saved_by_transformers(tmp_path)
    change(full)
    edit_json(tmp_path / "tokenizer.json", **full)
    with pytest.raises(MinnlpError, match=message):
        Tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("training", "config", "message"),
    [
        ({"model_type": "bpe"}, {}, "is a BPE model"),
        ({"unk_id": 0, "pad_id": 2}, {}, "unk_token <unk> at id 0"),
        ({"eos_id": 3, "bos_id": 1}, {}, "eos_token </s> at id 3"),
        ({}, {"eos_token": "<end>"}, "eos_token <end>"),
        ({}, {"tokenizer_class": "ByT5Tokenizer"}, "is a ByT5Tokenizer"),
    ],
)
def test_another_sentencepiece_model_is_refused(training, config, message, tmp_path):
    edit_json(write_tokenizer(tmp_path, **training) / "tokenizer_config.json", **config)
    with pytest.raises(MinnlpError, match=message):
        Tokenizer(tmp_path)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
def test_a_copy_needs_no_files(clone, tmp_path):
    tokenizer = Tokenizer(write_tokenizer(tmp_path / "gone"))
    (tmp_path / "gone").rename(tmp_path / "moved")
    assert clone(tokenizer).encode("Ｔhe <extra_id_0> cat") == tokenizer.encode("The <extra_id_0> cat")
