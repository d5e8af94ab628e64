import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from minnlp.classification.columns import Layout
from minnlp.classification.examples import read_examples
from minnlp.classification.labels import Classes
from minnlp.classification.unlabelled import read_texts
from minnlp.errors import MinnlpError, MinnlpWarning
from tests.classification.topics import examples, write_csv

PAIRS = examples(12)


def write(path, head, row):
    rows = [row.format(text=text, label=label, n=n, odd=n % 2) for n, (text, label) in enumerate(PAIRS)]
    data = (head + "\n".join(rows)).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def pairs_in(*arguments):
    found = read_examples(*arguments)
    return list(zip(found.texts, found.labels, strict=True))


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [
        ("a.csv", "", "{label},{text}"),
        ("a.csv", "", "{n},{text},{label}"),
        ("a.csv", "", '"{label}","","{text}"'),
        ("a.csv", "\ufeffExport;;\r\n;;\r\nID;Text;Label\r\n", "{n};{text};{label} \r"),
        ("a.csv", "review_id,date,review,stars,sentiment\n", "r{n},2024-01-0{odd},{text},{odd},{label}"),
        ("a.csv", "rubrik,nachricht,jahr\n", "{label},{text},2024"),
        ("a.tsv.gz", "", "{text}\t{label}"),
        ("a.jsonl", "", '{{"text": "{text}", "label": "{label}"}}'),
        ("a.jsonl", "", '{{"text": ["{text}"], "label": ["{label}"]}}'),
        ("a.txt", "\n", "__label__{label} {text}"),
        ("a.train", "", "{text}\t__label__{label}"),
    ],
)
def test_every_form_gives_the_same_examples(tmp_path, name, head, row):
    assert pairs_in(write(tmp_path / name, head, row)) == PAIRS


def test_parquet(tmp_path):
    table = pyarrow.Table.from_pylist([{"text": text, "label": label} for text, label in PAIRS])
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert pairs_in(tmp_path / "a.parquet") == PAIRS


def test_an_ambiguous_choice_is_asked_for_and_then_remembered(tmp_path):
    path = write(tmp_path / "a.csv", "desk,shift,memo,reply\n", "{label},{odd},{text},We will see to it {n}")
    with pytest.raises(MinnlpError, match=r"'desk', 'shift'.*--label"):
        read_examples(path)
    with pytest.raises(MinnlpError, match=r"'memo', 'reply'.*--text"):
        read_examples(path, Layout("desk"))
    chosen = read_examples(path, Layout("Desk", ("3",)))
    assert chosen.describe().endswith("the label is column 'desk' and the text is 'memo'")
    assert pairs_in(path, Layout(), chosen.layout) == PAIRS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "label,text\na,one thing\n ,another\n", "line 3: has no label"),
        ("a.csv", "label,text\n", "no rows"),
        ("a.csv", "id,label\n1,a\n2,b\n", "cannot tell which column is the text"),
        ("a.csv", "label,text\na,one thing\na,another\n", "every row has the label 'a'"),
        ("a.txt", "One thing to say.\nAnother thing to say.\n", "has one column"),
        ("a.txt", "__label__a one\nanother\n", "line 2: has no label"),
        ("a.txt", "__label__a __label__b one\n", "line 1: has 2 labels"),
        ("a.jsonl", '{"text": "one", "label": ["a", "b"]}\n', "row 1: has the list"),
        ("a.jsonl", '{"text": ["one", "two"], "label": "a"}\n', "row 1: has the list"),
        ("a.csv", 'text,label\none,"[""a"", ""b""]"\n', "line 2: has a list of labels"),
    ],
)
def test_bad_data(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(MinnlpError, match=message):
        Classes.of(read_examples(tmp_path / name))


def test_an_unseen_class_names_its_line(tmp_path):
    other = read_examples(write_csv(tmp_path / "a.csv", [*PAIRS, ("rain all day", "weather")]))
    with pytest.raises(MinnlpError, match="line 14: the class 'weather' is not in the training data"):
        Classes.of(read_examples(PAIRS)).targets(other)


def test_a_lone_label_is_pointed_out():
    with pytest.warns(MinnlpWarning, match="pair 13: no other row has the label '#N/A'"):
        assert len(Classes.of(read_examples([*PAIRS, ("soup", "#N/A")]))) == 4


def test_a_whole_number_is_one_label_however_it_is_written():
    classes = Classes.of(read_examples([("a", "10.0"), ("b", "9.0")]))
    assert classes.targets(read_examples([("a", 9), ("b", "10"), ("c", "9e+00")])).tolist() == [0, 1, 0]


def test_letter_case_makes_no_new_class():
    with pytest.warns(MinnlpWarning, match="'Food' is read as 'food'"):
        assert Classes.of(read_examples([*PAIRS, ("soup", "Food")])).names == ["food", "money", "sport"]


@pytest.mark.parametrize(
    ("labels", "names"),
    [("132", ["A", "B", "C"]), ("012", ["A", "B", "C"]), ("13", ["A", "C"]), ("12", None), ("14", None)],
)
def test_names_from_classes_txt(tmp_path, labels, names):
    (tmp_path / "classes.txt").write_text("A\nB\nC\n\n")
    found = read_examples(write_csv(tmp_path / "a.csv", [("some text", label) for label in labels]))
    if names:
        assert Classes.of(found).names == names
        assert Classes.of(found).targets(read_examples([("x", "c"), ("x", min(labels))])).tolist() == [
            len(names) - 1,
            0,
        ]
    else:
        with pytest.warns(MinnlpWarning, match="keep their numbers"):
            assert Classes.of(found).names == list(labels)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n1,"one\ntwo"\n\n2,three\n'),
        ("a.jsonl", json.dumps({"text": "one\ntwo"}) + '\n\n{"text": "three"}'),
        ("a.txt", "one two\n\n__label__a three\n"),
    ],
)
def test_texts_stay_aligned_with_their_rows(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    texts = read_texts(str(tmp_path / name), Layout(), Layout(), say=print)
    assert [text.split() for text in texts] == [["one", "two"], [], ["three"]]
