"""The real t5-small, as a user meets it."""

import random
import warnings

import pytest
import torch

import minnlp
from minnlp import MinnlpError, MinnlpWarning
from minnlp.decoding.naive import naive_greedy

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
    with pytest.raises(MinnlpError, match="use bf16"):
        minnlp.load(precision="fp16")
