import json

import pytest

from minnlp import MinnlpError
from minnlp.data.pairs import read_pairs


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return save


def test_aligned_files_keep_empty_sides(save):
    names = [save("a.ro", "Da.\n\nNu\u2028.\n"), save("a.en", "Yes.\nLost.\nNo.\n\n \n")]
    assert list(read_pairs(names, "ro", "en")) == [("Da.", "Yes."), ("", "Lost."), ("Nu\u2028.", "No.")]


def test_unequal_line_counts_give_both(save):
    short, long = save("a.ro", "1\n2\n"), save("a.en", "1\n2\n\n4\n5\n")
    with pytest.raises(MinnlpError, match=r"a.ro has 2, .*a.en has 5"):
        list(read_pairs([short, long], None, None))
    with pytest.raises(MinnlpError, match=r"a.en has 5, .*a.ro has 2"):
        list(read_pairs([long, short], None, None))


def test_globs_are_aligned_file_by_file(save, tmp_path):
    for name in ("2.ro", "1.ro", "1.en", "2.en"):
        save(name, name)
    names = [str(tmp_path / "*.ro"), str(tmp_path / "*.en")]
    assert list(read_pairs(names, None, None)) == [("1.ro", "1.en"), ("2.ro", "2.en")]
    save("3.ro", "")
    with pytest.raises(MinnlpError, match=r"matches 3, .* matches 2"):
        read_pairs(names, None, None)


@pytest.mark.parametrize(
    ("text", "source", "target"),
    [
        ("en,ro\nYes.,Da.", "ro", "en"),
        ("ID,English, ROMANIAN\n1,Yes.,Da.", "ro", "en"),
        ("en,ro\nYes.,Da.", "Romanian", "English"),
        ("text_en,ro_RO\nYes.,Da.", "ro", "en"),
        ("en,ro\nYes.,Da.", None, "en"),
        ("English,Română\nYes.,Da.", "ro", "en"),
        ('{"translation": {"en": "Yes.", "ro": "Da."}}', "ro", "en"),
        ('{"translation": {"en": "Yes.", "xyz": "Da."}}', "xyz", "en"),
        ("id,target,source\n1,Yes.,Da.", "ro", "en"),
        ("output_text,input_text\nYes.,Da.", None, None),
        ('{"id": "1", "highlights": "Yes.", "article": "Da."}', None, None),
        ("summary,story\nYes.,Da.", "story", None),
        ("Anglais,Roumain\nYes.,Da.", "ro", "en"),
        ("Englisch\tDeutsch\nYes.\tDa.", "de", "en"),
        ("Exported:,2024-05-01\nBy:,Ana\n\nEnglisch,Deutsch\nYes.,Da.", "de", "en"),
        ("eng;deu\nYes.;Da.", "de", "en"),
        ("eng_Latn,ron_Latn\nYes.,Da.", "ro", "en"),
        ('{"en": ["Yes."], "ro": ["Da."]}', "ro", "en"),
        ('{"question": "Da.", "answers": {"text": ["Yes.", "Yes."]}}', "question", "answers.text"),
        ("links,mitte,rechts\nYes.,x,Da.", "rechts", "links"),
        ("Yes.,x,Da.", "3", "1"),
        ("Da.\tYes.", "ro", "en"),
        (",links,rechts\n0,Da.,Yes.", "links", None),
    ],
)
def test_columns_are_found(save, text, source, target):
    assert list(read_pairs([save("pairs.txt", text)], source, target)) == [("Da.", "Yes.")]


@pytest.mark.parametrize(
    ("text", "source", "target", "message"),
    [
        ("en,ro\nYes.,Da.", None, None, "name two of 'en', 'ro'"),
        ("de,en\nJa.,Yes.", "ro", "en", "no column 'ro'; name two of 'de', 'en'"),
        ("de,en,text\nJa.,Yes.,A note.", "ro", "en", "name two of"),
        ("en,ro\nYes.,Da.", "en", "en", "name two of"),
        ("Yes.,x,Da.", "ro", "en", "it has no header"),
        ("Anglais,Allemand\nYes.,Ja.", "ro", "en", "no column 'ro'; name two of 'Anglais', 'Allemand'"),
        ("Anglais,Allemand\nYes.,Ja.", None, None, "name two of"),
        ("Vorlage,Fassung\nYes.,Da.", "ro", "en", "'Vorlage', 'Fassung' is a header or data"),
        ('{"b": "Yes.", "a": "Da."}', "ro", "en", "name two of 'b', 'a'"),
        ("source,text,translation\nweb,Da.,Yes.", "ro", "en", "name two of"),
        ("id,text\n1,Da.", None, None, "name two of"),
        ("text,title,summary\nA.,B.,C.", "titel", "summary", "no column 'titel'"),
        ("text,title,summary\nA.,B.,C.", "titel", "sumary", "name two of"),
        ("ro,en_US,en_GB\nDa.,Yes.,Yes.", "ro", "en", "'en_US' and 'en_GB' both match"),
    ],
)
def test_ambiguous_columns_are_asked_for(save, text, source, target, message):
    with pytest.raises(MinnlpError, match=message):
        read_pairs([save("pairs.csv", text)], source, target)


def test_the_choice_is_said(save):
    said, name = [], save("pairs.csv", "deu;eng\nJa.;Yes.\n")
    read_pairs([name], "en", "de", say=said.append)
    assert said == [f"{name}: the source is column 'eng', the target 'deu'"]


def test_aligned_files_in_the_wrong_order_are_refused(save):
    with pytest.raises(MinnlpError, match="give the source's file first"):
        read_pairs([save("a.en", "Yes."), save("a.ro", "Da.")], "ro", "en")


def test_a_stray_cr_does_not_misalign_files(save):
    names = [save("a.ro", "Unu\r1\nDoi\nTrei\n"), save("a.en", "One\nTwo\nThree\r3\n")]
    assert list(read_pairs(names, "ro", "en"))[1] == ("Doi", "Two")


@pytest.mark.parametrize("answers", [["Yes.", "No."], [{"text": "Yes."}]])
def test_a_list_is_never_trained_on_as_text(save, answers):
    name = save("a.jsonl", json.dumps({"question": "Da?", "answer": answers}))
    with pytest.raises(MinnlpError, match=r"row 1: has the list .* where one value is needed"):
        list(read_pairs([name], None, None))


def test_a_table_keeps_empty_sides(save):
    name = save("pairs.tsv", "\tYes.\nNu.\t\nPoate.\nDa.\tYes.\n")
    assert list(read_pairs([name], None, None)) == [
        ("", "Yes."),
        ("Nu.", ""),
        ("Poate.", ""),
        ("Da.", "Yes."),
    ]


@pytest.mark.parametrize("names", [[], ["a", "b", "c"], "ab"])
def test_one_or_two_names(names):
    with pytest.raises(MinnlpError, match="two aligned files"):
        read_pairs(names, None, None)


def test_real_corpus_as_files_and_as_a_table(data, save):
    pairs = list(
        read_pairs([str(data / "ro_en_train" / f"train.{code}") for code in ("ro", "en")], "ro", "en")
    )
    assert len(pairs) == 44535
    assert list(read_pairs([save("train.tsv", "\n".join(map("\t".join, pairs)))], "ro", "en")) == pairs
