import textwrap
from collections import Counter

import conllu
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minnlp.data.tagged import parse_tagged, read_tagged
from minnlp.data.tagged.raw_text import split_sentences, text_to_conllu
from minnlp.data.tagged.words import Conventions, split_tokens


def split_words(sentence, conventions=None):
    return [word for _, words, _ in split_tokens(sentence, conventions or Conventions()) for word in words]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I can't, won’t and CANNOT.", "I ca n't , wo n’t and CAN NOT ."),
        ("She'd've seen O'Neill's dogs' bowls.", "She 'd 've seen O'Neill 's dogs ' bowls ."),
        ("Dr. J. Lee left the U.S. on Jan. 5, as did I.", "Dr. J. Lee left the U.S. on Jan. 5 , as did I ."),
        ("A 15-year, non-stop e-mail--really?!", "A 15 - year , non-stop e-mail -- really ?!"),
        ("$1,000.50 (5%) by 10:30pm on 01/02/2024...", "$ 1,000.50 ( 5 % ) by 10:30 pm on 01/02/2024 ..."),
        ("See https://a.org/b?c=1, or jo.b@c.org.", "See https://a.org/b?c=1 , or jo.b@c.org ."),
        ("@al #tag AT&T :) 👍🏽 cafe\u0301 हिन्दी", "@al #tag AT&T :) 👍🏽 cafe\u0301 हिन्दी"),
    ],
)
def test_words_are_cut_as_in_the_english_treebanks(text, words):
    assert split_words(text) == words.split()


def test_wrapped_lines_are_joined_and_others_are_not():
    sentences = [
        "The margin of a page cuts this first sentence, which is rather long, into several lines.",
        "So it does with the second one, written by Mrs. Lee on a grey day in the autumn.",
    ]
    page = ["A Title", *textwrap.wrap(" ".join(sentences), 45), "", "The end"]
    assert list(split_sentences(page)) == ["A Title", *sentences, "The end"]
    posts = ["no full stop here", "nor here", "And here is a much longer one, which has none either"]
    assert list(split_sentences(posts)) == posts


def test_a_long_sentence_stays_whole():
    assert [len(each.words) for each in parse_tagged(["on and " * 2500], "a").sentences] == [5000]


@given(st.lists(st.text("ab AI.'’nts-_#=1/@:\t\u00a0\u2028\x1c\u0301👍", max_size=30), max_size=4))
def test_the_conllu_library_gets_every_character_back(lines):
    rebuilt = []
    for sentence in conllu.parse("\n".join(text_to_conllu(lines))):
        ranges = [token["id"] for token in sentence if isinstance(token["id"], tuple)]
        inside = {id for first, _, last in ranges for id in range(first, last + 1)}
        tokens = [token for token in sentence if token["id"] not in inside]
        rebuilt += [token["form"] + ("" if token["misc"] else " ") for token in tokens]
    assert "".join(rebuilt).split() == " ".join(lines).split()


def test_conventions_are_learned_from_a_tagged_file():
    rows = ["1-2\tDel", "1\tDe", "2\tel", "3\tcoche-cama"]
    spanish = parse_tagged([row + "\t_" * 8 for row in rows], "a").conventions()
    text = parse_tagged(["Del rojo-oscuro DEL"], "b", conventions=spanish)
    assert text.sentences[0].words == ["De", "el", "rojo-oscuro", "DE", "EL"]


@pytest.mark.parametrize(
    "name", ["ud_english_gum/en_gum-ud-dev.conllu.gz", "ud_spanish_ancora/es_ancora-ud-dev.conllu.gz"]
)
def test_agreement_with_real_treebanks(data, name):
    file = read_tagged(data / name)
    texts = [line.removeprefix("# text = ") for line in file.lines if line.startswith("# text = ")]
    conventions = file.conventions()
    found = sum(
        (Counter(split_words(text, conventions)) & Counter(sentence.words)).total()
        for text, sentence in zip(texts, file.sentences, strict=True)
    )
    assert found > 0.99 * sum(len(sentence.words) for sentence in file.sentences)
