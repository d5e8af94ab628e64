import unicodedata

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import minnlp
from minnlp import MinnlpWarning
from minnlp.finetuning.embeddings import similar_ids, with_new_rows
from minnlp.finetuning.vocabulary import Texts, grow_vocabulary, tidy, train_vocabulary
from minnlp.t5.config import UNKNOWN
from minnlp.t5.tokenizer import Tokenizer
from minnlp.translation.alphabet import Alphabet
from tests.finetuning.small import EXACT, task_of
from tests.t5.folders import edit_json, write_tokenizer

LETTERS = ["Zażółć gęślą jaźń, Łukaszu!", "Η γρήγορη αλεπού πηδάει.", "x² ≤ ½… ﬁne, a 'red' 👩‍💻 ."]
LAYOUT = [
    'def f(x):\n    if x < 0:\n        return {"a": ~x}\n\n\treturn x ** 2\n',
    '{\n  "name": "Ada\\n",\n  "tags": [1,  2]\n}',
    " " * 37 + "indented ",
    "Bonjour\u00a0! Ça\u202f?",
]
PLAIN = "translate English to German: The house is <extra_id_0> small, isn't it? <extra_id_1>"


def texts(targets, sources=()):
    return Texts(lambda: sources, lambda: targets)


def in_transformers(tokenizer, folder):
    tokenizer.save(folder)
    edit_json(folder / "config.json", model_type="t5")
    return transformers.AutoTokenizer.from_pretrained(folder)


def assert_spelled_by_both(tokenizer, reference, targets):
    for target in targets:
        ids = tokenizer.encode(target)
        assert ids == reference(target)["input_ids"]
        assert tokenizer.decode(ids) == reference.decode(ids, skip_special_tokens=True) == target


@pytest.mark.parametrize("targets", [LETTERS, LETTERS + LAYOUT], ids=["letters", "layout"])
def test_every_target_decodes_back_to_itself_and_other_text_keeps_its_ids(t5, targets, tmp_path):
    grown = grow_vocabulary(t5.tokenizer, texts(targets * 100, sources=["你好"]))
    reference = in_transformers(grown, tmp_path)
    assert_spelled_by_both(grown, reference, targets)
    assert grown.encode(PLAIN) == t5.tokenizer.encode(PLAIN)
    assert UNKNOWN not in grown.encode("你好")
    assert len(grown.encode("γρήγορη")) < len("γρήγορη")  # common pieces, and not only letters
    assert len(grown.encode("a" + " " * 8 + "house")) <= 5
    for untidy in (PLAIN, "", " ", "Ａ  ™\r\nb\n", "e\u0301 </s> <unk>x", "!!!!!! A666 \u200b"):
        assert grown.encode(untidy) == reference(untidy)["input_ids"]
    ties = " ".join(character * length for character in "-_=." for length in range(2, 40))
    assert grown.encode(ties) == reference(ties)["input_ids"]
    assert grown.encode("Ａ") == grown.encode("A")  # what no target needs is still normalised
    assert grow_vocabulary(grown, texts(targets)) is grown

    reference.save_pretrained(tmp_path / "again")
    assert_spelled_by_both(Tokenizer(tmp_path / "again"), reference, targets)


characters = st.one_of(
    st.sampled_from(" \n\t\rat<\u0301²"), st.characters(codec="utf-8", exclude_characters="▁")
)


@settings(max_examples=12)
@given(st.lists(st.text(characters, min_size=1, max_size=12).map(tidy), min_size=1, max_size=8))
def test_any_targets_do_so_even_when_the_vocabulary_grows_twice(tmp_path_factory, targets):
    folder = write_tokenizer(tmp_path_factory.mktemp("any"), normalization_rule_name="identity")
    grown = grow_vocabulary(Tokenizer(folder), texts(["ł"]))
    grown = grow_vocabulary(grown, texts([*targets * 10, "a\nb"]))
    assert_spelled_by_both(grown, in_transformers(grown, folder), targets)


def test_a_vocabulary_that_spells_the_data_is_left_alone(t5):
    assert grow_vocabulary(t5.tokenizer, texts(["A house. ", " și"], ["a\nb…"])) is t5.tokenizer


def test_a_character_is_copied_in_translation_until_a_run_has_enough_of_it(tiny, tmp_path):
    grown = grow_vocabulary(Tokenizer(tiny), texts(["a żat"] * 2000 + ["Łat 👍~"]))
    in_transformers(grown, tmp_path).save_pretrained(tmp_path)
    assert Tokenizer(tmp_path).files.rare_characters == {"Ł", "👍", "~"}
    for text, copied in {"żat Łat 👍": ["Łat", "👍"], "a ~": ["~"]}.items():
        assert [text[start:end] for start, end in Alphabet(grown).unknown_spans(text)] == copied
    assert grow_vocabulary(grown, texts(["Łat"])).files.rare_characters == {"👍", "~"}


def test_tokens_that_the_user_added_keep_their_ids(tmp_path):
    reference = transformers.AutoTokenizer.from_pretrained(as_t5_folder(tmp_path))
    reference.add_tokens(["[ANSWER]"])
    reference.save_pretrained(tmp_path)
    old = Tokenizer(tmp_path)
    for target in ("łat", "łat\ncat"):
        grown = grow_vocabulary(old, texts([target]))
        reference = in_transformers(grown, tmp_path / "grown")
        assert_spelled_by_both(grown, reference, [target])
        text = "a [ANSWER] cat"
        assert grown.encode(text) == old.encode(text) == reference(text)["input_ids"]


def as_t5_folder(folder):
    edit_json(write_tokenizer(folder) / "config.json", model_type="t5")
    return folder


def test_a_new_vocabulary_is_learned_from_the_text_and_has_sentinels(tmp_path):
    data = texts(LETTERS[:2] * 20, sources=["The house is small."] * 20)
    trained = grow_vocabulary(train_vocabulary(data, size=8000), data)
    reference = in_transformers(trained, tmp_path)
    assert_spelled_by_both(trained, reference, LETTERS[:2])
    assert trained.encode(PLAIN) == reference(PLAIN)["input_ids"]
    assert len(trained) < 300 and len(trained.encode("<extra_id_99>")) == 2


def test_new_rows_start_near_similar_pieces_and_change_no_translation(t5):
    old = t5.tokenizer
    for piece, like in {"▁Și": "și", "▁małe": "male", "▁λογο": "logo"}.items():
        assert similar_ids(piece, old) == old.encode(like)[:-1]
    new = grow_vocabulary(old, texts(LETTERS[:2]))
    model = with_new_rows(t5.read_only_model, old, new, seed=0)
    table, ids = model.embedding.weight, {piece: id for id, piece in new.pieces.items()}
    assert model.head.weight is table and len(table) == max(len(new), 32128)
    assert torch.cosine_similarity(table[: len(old)], table[ids["ż"]]).argmax() == ids["z"]
    prompt = "translate English to German: Lazy Luke sold zinc in Lodz."
    assert minnlp.from_model(model, new).generate(prompt).ids == t5.generate(prompt).ids


def test_the_model_writes_new_letters_and_layout_and_transformers_agrees(tiny, tmp_path):
    pairs = [("one", unicodedata.normalize("NFD", "Żółw λ")), ("two", "if x:\r\n    {y}\r\n")]
    options = {
        "prefix": "write:",
        "valid": pairs,
        "learning_rate": 0.1,
        "dropout": 0.0,
        "progress_bar": False,
    }
    result = minnlp.finetune(pairs, tmp_path, model=tiny, max_steps=40, evaluate_every=40, **options)
    t5, expected = minnlp.load(tmp_path, "cpu"), ["Żółw λ", "if x:\n    {y}\n"]
    assert t5.translate(["one", "two"]) == expected and result.scores["exact_match"] == 100

    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path)(expected[1], return_tensors="pt")
    reference, ids = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path), inputs["input_ids"]
    assert ids[0].tolist() == t5.tokenizer.encode(expected[1])
    torch.testing.assert_close(
        t5.model(ids, ids), reference(**inputs, decoder_input_ids=ids).logits, atol=1e-4, rtol=1e-4
    )


def test_translate_writes_the_new_letters(tmp_path):
    pairs = [("The cat sat.", "Żółty kot usiadł."), ("A red dog ran.", "Ο σκύλος έτρεξε.")]
    options = EXACT | {
        "source": "en",
        "to": "pl",
        "learning_rate": 0.02,
        "valid": pairs,
        "evaluate_every": 30,
    }
    result = minnlp.finetune(pairs, tmp_path, preset="scratch", max_steps=30, **options)
    assert minnlp.load(tmp_path).translate([source for source, _ in pairs]) == [target for _, target in pairs]
    assert result.scores["chrf"] == pytest.approx(100)


def test_a_target_that_no_vocabulary_can_spell_is_left_out(tiny):
    pairs = [("a", "<s>cat</s> dog"), ("a", "a▁b"), ("a", "cat </s>")]
    with pytest.warns(MinnlpWarning, match=r"2 of 3 pairs have </s>.*\(pair 1, 2\)"):
        corpus = task_of(tiny, pairs).corpus
    assert corpus[0][1].tolist() == corpus.tokenizer.encode("cat")
