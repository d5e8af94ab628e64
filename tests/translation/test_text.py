"""Splitting, fitting and repair, with no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from minnlp.translation.repair import repair

from minnlp.data.sentences import LONGEST, sentence_spans
from minnlp.data.text import read_lines
from minnlp.translation.alphabet import GAP, WORD, Alphabet
from minnlp.translation.spelling import MISSING_LETTERS, respell


@pytest.fixture(scope="module")
def alphabet(t5):
    return Alphabet(t5.tokenizer)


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
def test_missing_letters_are_restored(language, words, alphabet):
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


@given(
    words=st.lists(
        st.sampled_from(
            [
                "Łukasz",
                "Dvořák",
                "Dvorák",
                "{a}",
                "{b}",
                "👍",
                "👨‍👩‍👧",
                "~5",
                "m²",
                "㎡",
                "\x1b",
                "a",
                "<",
                "the",
                "</s>",
                "Привет",
                "naïve",
                "naive",
                "你好",
                "\ue000",
            ]
        ),
        min_size=1,
        max_size=9,
    )
)
def test_a_model_that_copies_gives_the_text_back(alphabet, words):
    text = " ".join(words)
    fitted = alphabet.fit(text)
    assert repair(fitted, alphabet.tokenizer.normalize(fitted.text).replace("▁", " "), "de") == (text, [])


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("The boss met Łukasz.", "_eful l-a văzut pe _ukasz.", "Șeful l-a văzut pe Łukasz."),
        ("Łukasz has ~5 cats", "_5 pisici are _ukasz", "~5 pisici are Łukasz"),
        ("Ask Łukasz now 👍", "Întreabă pe ukasz acum", "Întreabă pe Łukasz acum 👍"),
        ("Ask Ștefan.", "Cheamă-l pe _tefan şi aşteaptă.", "Cheamă-l pe Ștefan și așteaptă."),
    ],
)
def test_gaps_find_their_places(source, output, expected, alphabet):
    assert repair(alphabet.fit(source), output.replace("_", GAP), "ro") == (expected, [])


def test_what_cannot_be_placed_is_reported(alphabet):
    text, notes = repair(alphabet.fit("The boss 👍 agrees."), f"{GAP}eful este de acord.", "ro")
    assert (text, notes) == ("Șeful este de acord.", ["found no place for '👍' in the translation"])
