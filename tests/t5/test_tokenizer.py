import shutil
import unicodedata

import pytest
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from minnlp import MinnlpError
from minnlp.data.text import read_lines
from minnlp.t5.hub import find_model
from minnlp.t5.tokenizer import Tokenizer

SPECIALS = [
    "</s>",
    "<pad>",
    "<unk>",
    "<extra_id_0>",
    "<extra_id_99>",
    "<extra_id_100>",
    "＜/s＞",
    "＜extra_id_7＞",
]
WORDS = [
    " ",
    "  ",
    "\n",
    "\x85",
    "\xa0",
    "▁",
    "Hello",
    "știi",
    "Țara",
    "cœur",
    "ﬁn…",
    "x²",
    "你好",
    "😀",
    "{x}",
]
# The one known difference is the reference's: it can drop a mark that follows a character which it rewrites.
characters = st.characters(
    exclude_categories=["Cs", "Mn", "Mc", "Me"], exclude_characters="\u200c\u200d\uff9e\uff9f"
)
runs = st.builds(lambda character, count: character * count, st.sampled_from("06x!?.-=a"), st.integers(2, 14))
texts = st.lists(st.sampled_from(SPECIALS + WORDS) | runs | st.text(characters, max_size=5), max_size=8).map(
    "".join
)


@pytest.fixture(scope="module")
def reference():
    return transformers.AutoTokenizer.from_pretrained(find_model("t5-small"))


@pytest.fixture(scope="module", params=["spiece.model", "tokenizer.json"])
def tokenizer(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    shutil.copyfile(find_model("t5-small") / request.param, folder / request.param)
    return Tokenizer(folder)


@settings(max_examples=600)
@given(text=texts)
@example(text="A666 Axxx A!!!!!! A00000 1?????")
@example(text="e\u0301 s\u0326i a\u200db")
def test_ids_equal_the_reference(tokenizer, reference, text):
    assert tokenizer.encode(text) == reference.encode(text)


def test_every_assigned_character_equals_the_reference(tokenizer, reference):
    probes = [
        f"a{chr(code)}b" for code in range(0x20000) if unicodedata.category(chr(code)) not in ("Cs", "Cn")
    ]
    assert list(map(tokenizer.encode, probes)) == reference(probes).input_ids


def test_real_text_equals_the_reference(tokenizer, reference, data):
    lines = [
        line
        for name in ("newsdev2016.en", "newsdev2016.ro")
        for line in read_lines(data / "wmt16_en_ro" / name)
    ]
    assert list(map(tokenizer.encode, lines)) == reference(lines).input_ids


def test_the_known_exception_keeps_a_mark_that_the_reference_drops(tokenizer, reference):
    assert (tokenizer.encode("\ufb01\u0301"), reference.encode("\ufb01\u0301")) == ([361, 2, 1], [361, 1])


@settings(max_examples=300)
@given(
    ids=st.lists(st.integers(0, 40) | st.integers(0, 32127) | st.integers(31990, 32127), max_size=10),
    keep=st.booleans(),
    clean=st.booleans(),
)
def test_decoding_equals_the_reference(tokenizer, reference, ids, keep, clean):
    expected = reference.decode(ids, skip_special_tokens=not keep, clean_up_tokenization_spaces=clean)
    assert tokenizer.decode(ids, keep_special=keep, clean_up=clean) == expected


def test_tokens_that_a_user_added(tmp_path):
    reference = transformers.AutoTokenizer.from_pretrained(find_model("t5-small"))
    reference.add_tokens(["{", "}", "<hl>"])
    reference.add_special_tokens({"sep_token": "<sep>"})
    reference.save_pretrained(tmp_path)
    tokenizer, text = Tokenizer(tmp_path), "a {b} <hl>c<sep> d <extra_id_1>"
    assert tokenizer.encode(text) == reference.encode(text)
    assert tokenizer.decode(reference.encode(text)) == reference.decode(
        reference.encode(text), skip_special_tokens=True
    )


def test_a_damaged_file_and_broken_unicode_are_one_line(tokenizer, tmp_path):
    (tmp_path / "spiece.model").write_bytes(b"not a model")
    with pytest.raises(MinnlpError, match="damaged"):
        Tokenizer(tmp_path)
    with pytest.raises(MinnlpError, match="not valid Unicode"):
        tokenizer.encode("a\udcffb")
