"""Splitting into sentences, and spelling, with no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minnlp.data.sentences import LONGEST, sentence_spans
from minnlp.data.text import read_lines
from minnlp.translation.alphabet import GAP, WORD
from minnlp.translation.spelling import MISSING_LETTERS, respell


@pytest.mark.parametrize(
    "marked",
    [
        "Hello!|How are you?|I bought a new bike.|It is red.|Thanks.",
        "Dr. Smith left the U.S. on Jan. 5 at 3 p.m. with Mrs. Lee.",
        "She moved to the U.S.|The U.S. Senate agreed.",
        "J. K. Rowling and John A. Smith chose plan B.|It worked.",
        '"Why?" he asked.|"Because."|She left... slowly.',
        "hello!|how are you?|i am fine.|see no. 5, e.g. Figure 3.5 at example.com.",
        "1. Boil the water.|He was 25.|Police said no.|Tom agreed.",
        "Great!|😀 See you.",
        "Ask the asst. manager for the key.|The max. load is 40 kg.|See Fig. A for the details.",
        "Call the supv. tomorrow.|Here it is.|minnlp is small.|We ate well.|the rest was poor.",
    ],
)
def test_sentences(marked):
    text = marked.replace("|", " ")
    assert [text[start:end] for start, end in sentence_spans(text)] == marked.split("|")


@given(
    st.lists(
        st.sampled_from(
            ["word ", "Dr. ", "No", ". ", "! ", ", ", '"', "\t", "\u2028", "  ", "x" * 450, "a b " * 60]
        ),
        max_size=30,
    )
)
def test_spans_hold_all_but_white_space_and_are_short(parts):
    text = "".join(parts)
    pieces = [text[start:end] for start, end in sentence_spans(text)]
    assert [word for piece in pieces for word in piece.split()] == text.split()
    assert all(
        piece and piece == piece.strip() and (len(piece) <= LONGEST or " " not in piece) for piece in pieces
    )


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("ro", "Șeful Țara Școala Ținta Ștefan Ăsta ȘTIRI ROMÂNIA VIAȚĂ"),
        ("de", "Österreich Änderung Öl Ägypten Öffnung Ära GRÖSSE"),
        ("fr", "cœur sœur œuvre Noël maïs héroïne aiguë Ça Être Âge"),
    ],
)
def test_missing_letters_are_restored(language, words):
    for word in words.split():
        gapped = "".join(GAP if letter in MISSING_LETTERS[language] else letter for letter in word).replace(
            GAP * 2, GAP
        )
        assert GAP in gapped
        assert respell(gapped, language, starts_sentence=False) == word


@pytest.mark.parametrize(
    ("language", "name"), [("ro", "wmt16_en_ro/newstest2016.ro"), ("de", "wmt14/newstest2014.en-de.de")]
)
def test_spelling_on_words_that_people_wrote(language, name, data):
    hide = str.maketrans(dict.fromkeys(MISSING_LETTERS[language], GAP))
    words = [
        word
        for line in read_lines(data / name)
        for word in WORD.findall(line)
        if word.translate(hide) != word
    ]
    right = sum(respell(word.translate(hide), language, False) == word for word in words)
    print(language, right, "of", len(words))
    assert right > 0.9 * len(words) > 30
