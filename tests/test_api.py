"""The object that `load` returns, as a user meets it."""

import ast
import copy
import pickle
import random
import subprocess
import sys
import warnings
from pathlib import Path
from typing import get_type_hints

import pytest
import torch

import minnlp
from minnlp import MinnlpError, MinnlpWarning
from minnlp.decoding.naive import naive_greedy
from minnlp.decoding.settings import Settings, SettingsKeywords
from minnlp.errors import UsageError
from minnlp.t5.config import Config
from minnlp.t5.model import T5
from minnlp.testing.models import random_model
from tests.t5.folders import SMALL, edit_json, write_model

HOUSE = "translate English to German: The house is small."


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    with warnings.catch_warnings(action="error", category=MinnlpWarning):
        yield


def test_the_interface(t5):
    assert t5.translate(["The house is small."], to="de") == ["Das Haus ist klein."]
    assert t5.translate("The house is small.", to="German") == "Das Haus ist klein."
    assert t5.translate([]) == t5.generate([]) == []
    assert t5.tokenizer.encode("Hello world.") == [8774, 296, 5, 1]
    [best] = t5.generate([HOUSE], beams=4, n_best=3)
    assert (best.text, best.finished, best.ids[-1]) == ("Das Haus ist klein.", True, 1)
    assert best.score > best.alternatives[0].score > best.alternatives[1].score


def test_every_way_to_decode_agrees():
    t5 = minnlp.load(device="cpu")
    output = t5.generate(HOUSE)
    streamed, forced = list(t5.stream(HOUSE)), t5.force(HOUSE, output.text)
    assert [token.id for token in streamed] == [token.id for token in forced] == output.ids
    assert "".join(token.text for token in streamed) == output.text
    assert [token.log_probability for token in streamed] == pytest.approx(
        [token.log_probability for token in forced], abs=1e-4
    )
    assert sum(token.log_probability for token in forced) / len(forced) == pytest.approx(
        output.score, abs=1e-4
    )
    assert naive_greedy(t5.model, torch.tensor(t5.tokenizer.encode(HOUSE)), 0, 1, 20) == output.ids
    t5.model.head.weight.data[644] = t5.model.head.weight.data[5]  # "Das" becomes "."
    assert t5.generate(HOUSE).ids[0] != output.ids[0] == 644


def test_every_sentence_of_a_paragraph_is_translated(t5):
    sentences = ["Hello!", "How are you?", "I bought a new bike.", "It is red.", "Thanks."]
    assert t5.translate(" ".join(sentences), to="de") == " ".join(t5.translate(sentences, to="de"))


def test_abbreviations_do_not_split(t5):
    text = "Dr. Smith left the U.S. on Jan. 5 at 3 p.m. with Mrs. Lee."
    assert t5.translate(text, to="de") == t5.translate(text, to="de", raw=True)


def test_the_limit_follows_the_input_and_a_cut_is_reported(t5):
    text = "The government said on Monday that it would publish the results of the flood inquiry in May."
    output = t5.generate(f"translate English to Romanian: {text}")
    assert output.finished and len(output.ids) > 20
    for raw in (False, True):
        with pytest.warns(MinnlpWarning, match="line 2: the output was cut off at 8 tokens"):
            t5.translate(["Yes.", text], max_new_tokens=8, raw=raw)


def test_a_900_word_line_with_no_full_stop_loses_nothing(t5):
    choose = random.Random(0).choice
    who, did = ["the farmer", "my aunt", "a student", "the mayor"], ["bought", "sold", "counted", "lost"]
    what, where = ["apples", "books", "chairs", "tickets"], ["Paris", "Berlin", "London"]
    clauses = [f"{choose(who)} {choose(did)} {n} {choose(what)} in {choose(where)}" for n in range(101, 214)]
    line = " and ".join(clauses)
    assert len(line.split()) >= 900
    translated = t5.translate(line, to="de")
    assert [number for number in range(101, 214) if str(number) not in translated] == []


@pytest.mark.parametrize("languages", [{"to": "es"}, {"source": "de", "to": "en"}])
def test_a_pair_that_the_model_does_not_know_is_refused(t5, languages):
    with pytest.raises(MinnlpError, match=r"en→ro, en→de, en→fr.*finetune"):
        t5.translate("Hello.", **languages)
    assert t5.translate("Hello.", raw=True, **languages)


@pytest.mark.parametrize(
    ("text", "to", "wanted"),
    [
        ("The UN chief says there is no solution.", "ro", ["Șeful ONU", "soluție"]),
        ("Austria is a small country.", "de", ["Österreich"]),
        ("He has a big heart and I love my sister very much.", "fr", ["cœur"]),
        ("Łukasz sent {name} a 👍 at ~5", "de", ["Łukasz", "{name}", "👍", "~5"]),
        ("a < b", "ro", ["a < b"]),
        ("Type </s> or <extra_id_0> to end the text.", "de", ["</s>", "<extra_id_0>", "Text"]),
        ("The UN chief says it is a 'red' car.", "ro", [" 'roșie'"]),
        ("The room is 15 m² and costs 1½ dollars.", "de", ["m²", "1½"]),
    ],
)
def test_no_character_is_lost(t5, text, to, wanted):
    translated = t5.translate(text, to=to)
    assert [part for part in wanted if part not in translated] == [], translated


def test_generate_reads_control_tokens_and_shows_sentinels(t5):
    assert t5.generate("The <extra_id_0> walks in <extra_id_1> park").text.startswith("<extra_id_0>")


def test_blank_stays_blank_and_what_has_no_words_is_copied(t5):
    assert t5.translate(["", "  ", "---", "3.14", "Yes.\u2028No.\x0cYes.\x85No."], to="de") == [
        "",
        "  ",
        "---",
        "3.14",
        "Ja.\u2028Nein.\x0cJa.\x85Nein.",
    ]
    assert t5.translate(["", " "], raw=True) == ["", ""]


def test_alone_and_in_a_batch(t5):
    texts = [
        "Good morning.",
        "The committee, which had not met since the summer, approved the budget without a vote.",
    ]
    assert t5.translate(texts) == [t5.translate(text) for text in texts]


def test_limits(t5):
    with pytest.raises(MinnlpError, match="prompt 2: 5,001 tokens, over the limit of 4,096"):
        t5.generate(["Hello", "word " * 5000])
    with pytest.raises(MinnlpError, match="padded"):
        t5.generate([[8774, 296, 1], [8774, 1, 0]])
    with pytest.raises(MinnlpError, match="use bf16"):
        minnlp.load(precision="fp16")


@pytest.mark.parametrize(
    ("prompt", "text", "raw"),
    [
        (
            "translate English to German: Austria is small.",
            "<unk>sterreich ist klein.",
            "sterreich ist klein.",
        ),
        (
            "a 'short' break",
            """Eine "short" break 'short' break'.""",
            """Eine "short" break'short' break'.""",
        ),
        (
            "The <extra_id_0> walks",
            "<extra_id_0> shortest<extra_id_1> in the world.",
            "shortest in the world.",
        ),
    ],
)
def test_text_hides_nothing_unless_it_is_raw(t5, prompt, text, raw):
    plain, as_transformers = t5.generate(prompt), t5.generate(prompt, raw=True)
    assert (plain.text, as_transformers.text, plain.ids) == (text, raw, as_transformers.ids)


@pytest.mark.parametrize("raw", [False, True])
def test_streamed_tokens_join_into_the_text(raw, tmp_path):
    edit_json(write_model(tmp_path) / "tokenizer_config.json", clean_up_tokenization_spaces=True)
    tiny, cleaned = minnlp.load(tmp_path, "cpu"), 0
    for seed in range(6):
        settings = {"sample": True, "seed": seed, "temperature": 9, "max_new_tokens": 40, "raw": raw}
        output = tiny.generate("The cat.", min_new_tokens=40, **settings)
        assert (
            "".join(token.text for token in tiny.stream("The cat.", min_new_tokens=40, **settings))
            == output.text
        )
        cleaned += tiny.tokenizer.decode(output.ids, clean_up=True) != tiny.tokenizer.decode(output.ids)
    assert cleaned


@pytest.mark.parametrize("vocab_size", [3, 24])
def test_a_model_built_by_hand_runs_on_ids(vocab_size):
    torch.manual_seed(0)
    module = T5(
        Config(vocab_size, d_model=8, d_head=4, d_hidden=8, heads=2, encoder_layers=1, decoder_layers=1)
    )
    t5, source = minnlp.from_model(module), [2, 0, 2, 1]
    output = t5.generate(source, max_new_tokens=6)
    assert output.ids == naive_greedy(
        lambda ids, so_far: module(ids, so_far, torch.ones_like(ids)), torch.tensor(source), 0, 1, 6
    )
    assert t5.generate(torch.tensor(source), max_new_tokens=6) == output
    assert t5.generate([source, [1]], max_new_tokens=6)[0].ids == output.ids
    assert [token.id for token in t5.stream(source, max_new_tokens=6)] == output.ids
    forced = t5.force(source, output.ids)
    assert sum(token.log_probability for token in forced) / len(forced) == pytest.approx(
        output.score, abs=1e-4
    )
    best = t5.generate(source, beams=4, max_new_tokens=6)
    assert t5.trace(source, beams=4, max_new_tokens=6).ids == best.ids


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda t5: t5.generate("Hello."), "needs a tokenizer"),
        (lambda t5: t5.translate("Hello."), "needs a tokenizer"),
        (lambda t5: t5.generate([5, 24]), "ids from 0 to 23"),
        (lambda t5: t5.generate([[5, 1], [1.5]]), "prompt 2: give a text"),
        (lambda t5: t5.generate(torch.tensor([[5, 6, 1], [5, 1, 0]])), "padded"),
        (lambda t5: t5.generate([5, 1], end_ids=[24]), "end token 24"),
        (lambda t5: t5.generate([5, 1], num_beams=4), r"unknown keyword num_beams; did you mean beams\?"),
        (lambda t5: t5.stream([5, 1], do_sample=True), r"did you mean sample\?"),
        (lambda t5: t5.trace([5, 1], max_length=9), r"did you mean max_new_tokens\?"),
        (lambda t5: t5.translate("Hello.", sorce="en"), r"did you mean source\?"),
        (lambda t5: minnlp.from_model(t5), "expected T5, not Pipeline"),
        (lambda t5: minnlp.from_model(t5.model, "t5-small"), "expected Tokenizer, not str"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake(minnlp.from_model(random_model()))


def test_nan_weights_are_an_error():
    model = random_model()
    model.decoder.norm.weight.data[0] = torch.nan
    with pytest.raises(MinnlpError, match="NaN"):
        minnlp.from_model(model).generate([5, 1], max_new_tokens=3)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
def test_a_copy_gives_the_same_and_is_its_own(clone, tmp_path):
    edit_json(write_model(tmp_path, SMALL) / "generation_config.json", num_beams=2, max_length=7)
    original, prompts = minnlp.load(tmp_path, "cpu"), ["The cat sat on the mat."] * 12
    expected = original.generate(prompts)
    cloned = clone(original)
    assert [output.ids for output in cloned.generate(prompts)] == [output.ids for output in expected]
    cloned.model.decoder.norm.weight.data *= -1
    assert cloned.generate(prompts)[0].ids != original.generate(prompts)[0].ids == expected[0].ids


def test_editors_see_what_runs():
    assert get_type_hints(SettingsKeywords) == get_type_hints(Settings)
    tree = ast.parse(Path(minnlp.__file__).read_text(encoding="utf-8"))
    for_editors = next(node for node in tree.body if isinstance(node, ast.If)).body
    assert {name.asname: line.module for line in for_editors for name in line.names} == minnlp._HOMES
    assert all(callable(getattr(minnlp, name)) for name in dir(minnlp))


def test_nothing_is_imported_before_it_is_needed(tmp_path):
    script = f"""
import sys, minnlp
assert "torch" not in sys.modules
minnlp.load({str(write_model(tmp_path))!r}).generate("The cat.", max_new_tokens=2)
unwanted = ("minnlp.internals", "minnlp.metrics", "minnlp.translation", "minnlp.training", "huggingface_hub")
assert not (found := [name for name in sys.modules if name.startswith(unwanted)]), found
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_forcing_many_pairs_equals_the_plain_model_on_each(t5):
    prompts = [
        f"translate English to German: We counted {'many ' * number}birds." for number in range(0, 90, 9)
    ]
    targets = [f"Wir zählten {'viele ' * number}Vögel." for number in range(0, 90, 9)]
    for prompt, target, tokens in zip(prompts, targets, t5.force(prompts, targets), strict=True):
        source, ids = (torch.tensor([t5.tokenizer.encode(text)]) for text in (prompt, target))
        with torch.no_grad():
            logits = t5.read_only_model(source, torch.nn.functional.pad(ids[:, :-1], (1, 0)))
        expected = logits.log_softmax(-1)[0, range(ids.shape[1]), ids[0]].tolist()
        assert [token.log_probability for token in tokens] == pytest.approx(expected, abs=1e-4)
        assert "".join(token.text for token in tokens) == target
    assert t5.force([], []) == []
    with pytest.raises(MinnlpError, match="give a list of 2 targets"):
        t5.force(prompts[:2], "Ja.")
