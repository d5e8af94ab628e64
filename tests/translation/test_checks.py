"""Each fault is found, and mended or reported, on outputs that a scripted model writes."""

import warnings

import pytest
import torch

from minnlp.translation.jobs import translate_texts
from tests.translation.scripted import Scripted, rot13, word_for_word


def always(text, attention=lambda target, source: torch.ones(target, source)):
    """A model that writes `text` for the plain sentence, and nothing of use for any retry."""
    prompts = []

    def write(prompt, source, tokenizer):
        prompts.append(prompt)
        ids = tokenizer.encode(text if prompt == prompts[0] else "")
        return ids, attention(len(ids), len(source))[None]

    return write


def outcome(t5, write, source):
    with warnings.catch_warnings(record=True, action="always") as caught:
        [text] = translate_texts(Scripted(t5.tokenizer, write), [source], "de")
    return text, " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("We paid 1,250 euros.", "Wir zahlten 1,250 Euro.", "Wir zahlten 1.250 Euro."),
        ("We paid 1,250 euros.", "Wir zahlten 1 250 Euro.", "Wir zahlten 1.250 Euro."),
        ("We paid €19.99 there.", "Wir zahlten €19.99 dort.", "Wir zahlten €19,99 dort."),
        ("We use version 2.5 now.", "Wir nutzen Version 2,5 nun.", "Wir nutzen Version 2.5 nun."),
        ("We walked 12 miles.", "Wir gingen 12 km.", "Wir gingen 12 Meilen."),
        ("We left at 5 p.m. then", "Wir gingen um 17 Uhr.", "Wir gingen um 17 Uhr"),
        ("Opening hours", "- Die Zeiten.", "Die Zeiten"),
    ],
)
def test_what_can_be_mended_is_mended(t5, source, written, expected):
    assert outcome(t5, always(written), source) == (expected, "")


@pytest.mark.parametrize(
    ("source", "written", "warning"),
    [
        ("We walked 120 miles.", "Wir gingen 190 km.", "a number or its unit"),
        ("We paid $199 there.", "Wir zahlten 199 dort.", "a number or its unit"),
        ("We did not pay.", "Wir haben bezahlt.", "a negation may be missing"),
        (
            "We paid and left, so call me if you can.",
            "Wir zahlten und gingen, also call me if you can.",
            "part of it is",
        ),
    ],
)
def test_what_cannot_be_mended_is_reported(t5, source, written, warning):
    text, warned = outcome(t5, always(written), source)
    assert text == written and f"line 1: {warning}" in warned


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (always("Das Hotel ist sauber.", torch.zeros), "ignored it"),
        (always("Sehr gut, sehr gut, sehr gut."), "ignored it|repeated itself"),
        (always("The food is awful."), "left it untranslated"),
    ],
)
def test_the_source_is_better_than_an_invention(t5, write, reason):
    text, warned = outcome(t5, write, "The food is awful.")
    assert text == "The food is awful." and any(each in warned for each in reason.split("|"))


def test_a_sentence_whose_end_is_skipped_is_translated_in_parts(t5):
    faithful = word_for_word(rot13)

    def stops_at_a_comma(prompt, source, tokenizer):
        return faithful(prompt.partition(", ")[0] + "," * (", " in prompt), source, tokenizer)

    source = "we sold the old house, then everybody travelled north"
    assert outcome(t5, stops_at_a_comma, source) == (rot13(source), "")
