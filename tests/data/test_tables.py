import csv
import gzip
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minnlp import MinnlpError
from minnlp.data.tables import read_table, table_in

ROWS = [["sport", "They won, at last."], ["world", 'She said "no"; he left.'], ["sport", "Șeful a plecat."]]
BODY = 'sport,"They won, at last."\nworld,"She said ""no""; he left."\nsport,Șeful a plecat.\n'
CLEAN = "label,text\n" + BODY
SEMICOLONS = (
    'label;text\nsport;They won, at last.\nworld;"She said ""no""; he left."\nsport;Șeful a plecat.\n'
)


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv"):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return save


def cells(table):
    return [row.cells for row in table]


@pytest.mark.parametrize("name", ["table.csv", "TABLE.CSV", "table.txt.gz"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "label\ttext\n" + "".join("\t".join(row) + "\n" for row in ROWS),
        "News\n\n" + CLEAN,
        "Labels,\n,\n" + CLEAN,
        "Exported on 3 May, by Ana\nRows,3\n\n" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n,\n \n"),
        CLEAN.replace("\n", ",\n"),
        " Label , TEXT \n" + BODY.replace(',"', ', "').replace('"\n', '"  \n'),
        CLEAN.replace("world", "label,text\nworld"),
    ],
)
def test_every_way_of_saving_reads_alike(save, text, name):
    table = read_table(save(text, name))
    assert (table.has_header, table.column("label"), table.column(" Text"), len(table.columns)) == (
        True,
        0,
        1,
        2,
    )
    assert cells(table) == cells(table) == ROWS


cell = (
    st.text('ab ,;\t"\n\\ș\u2028', max_size=8)
    .map(lambda text: f"x{text}".rstrip(" "))
    .filter(lambda text: " \n" not in text and "\t" not in text)
)


@given(st.lists(st.lists(cell, min_size=3, max_size=3), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_what_csv_writes_is_read_back(tmp_path, rows, separator, quote_all):
    with (tmp_path / "table.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        )
        writer.writerows([["id", "label", "text"], *rows])
    assert cells(read_table(tmp_path / "table.csv")) == rows


@pytest.mark.parametrize(
    "rows",
    [
        [['"Open', "Deschis"], ["Next.", "Apoi."]],
        [['"Open', "Deschis"], ["Next.", "Apoi."], ['shut."', "închis."], ["End.", "Gata."]],
        [["Open", '"Deschis'], ['shut."', "închis."]],
        [['"Yes," he said.', '"Da", a spus.'], ['"No."', '"Nu."']],
        [['"No."', '"Nu."'], *[["Yes.", "Da."]] * 1500, ['A 5" disk.', "Un disc."]],
    ],
)
def test_quotation_marks_in_a_corpus_are_text(save, rows):
    assert cells(read_table(save("".join("\t".join(row) + "\n" for row in rows), "corpus.tsv"))) == rows


def test_separators_inside_long_quoted_cells_do_not_count(save):
    table = read_table(save('id,text\n0,"a; b\nc; d\ne; f"\n1,"g; h\ni; j"\n'))
    assert cells(table) == [["0", "a; b\nc; d\ne; f"], ["1", "g; h\ni; j"]]


def test_places_are_the_lines_that_rows_start_on(save):
    path = save('sep=,\nTitle\nlabel,text\na,"two\nlines"\n\nb,one\n')
    assert [f"{row.place}" for row in read_table(path)] == [f"{path}, line 4", f"{path}, line 7"]


@pytest.mark.parametrize(
    ("text", "has_header"),
    [
        (BODY, False),
        ('"3","Short title","Some words"\n"4","Another","More words"\n', False),
        ("question,Why\nquestion,How\nanswer,So\n", False),
        ("en,Hello\nfr,Salut\nen,Bye\n", False),
        ("cy,Bore da.\n" + "en,Hello.\nfr,Salut.\n" * 3, False),
        ("-,-\nIt is small.,Este mică.\n", False),
        ("Da.,No.\nIt is small.,Este mică.\n", False),
        ("good,fine film\nbad,dull plot\n" * 2, False),
        ("She speaks German to her children,Sie spricht Deutsch mit ihren Kindern\nYes.,Ja.\n", False),
        ("0,1\n0,5\n1,7\n", False),
        ("Deutsch,Englisch\nja,yes\n", True),
        ("Hello.,\nYes.,Da.\nNo.,Nu.\n", False),
        ("Klasse,Inhalt\n1,Gut\n2,Schlecht\n", True),
        ("Klasse,Inhalt\n" + "".join(f"{'ab'[i % 2]},Satz {i}.\n" for i in range(6)), True),
        ("Sentiment,What did you think of it?\n" + "good,Fine.\nbad,Dull.\n" * 2, True),
        ("English,Romanian\nyes,da\n", True),
        ("text\nOne thing.\nAnother, longer.\nA third.\n", True),
        (",label,text\n0,a,One\n1,b,Two\n", True),
    ],
)
def test_header_needs_evidence(save, text, has_header):
    table = read_table(save(text))
    assert table.has_header == has_header
    assert len(cells(table)) == text.count("\n") - has_header


def test_header_can_be_stated_or_hinted(save):
    path = save("Wörter\nlinks,rechts\nja,da\n")
    assert read_table(path, header=True).columns == ["links", "rechts"]
    assert read_table(path, columns=["Rechts"]).columns == ["links", "rechts"]
    assert cells(read_table(save(CLEAN), header=False)) == [["label", "text"], *ROWS]


@pytest.mark.parametrize(
    "text",
    [
        "no,nu\nyes,da\n",
        "n/a,Bad film\n1,Dull.\n5,Fine.\n",
        "question,Refund\n" + "".join(f"{'ab'[i % 2]},This is message {i}.\n" for i in range(30)),
        "hi\nwhere is my parcel\n",
        "Introduction,Introducere\nIt is small.,Este mică.\nIt is red.,Este roșie.\n",
        "urgent,Help\n" + "".join(f"{'ab'[i % 2]},This is message {i}.\n" for i in range(30)),
        "How many stars do you give it?,Why?\n1,Dull.\n5,Fine.\n",
        '"Text auf Deutsch (Original, 2020)",Text auf Englisch (neu)\nJa.,Yes.\nNein.,No.\n',
        "Deutscher Wortlaut aus dem Jahr 2020,English\nJa.,Yes.\nNein.,No.\n",
        "Target as the editor left it,Source as it came to us\nJa.,Yes.\nNein.,No.\n",
        "Category that the first reader chose,Message as it was sent\na,Fine.\nb,Dull.\n",
        "0,1\nJa.,Yes.\nNein.,No.\n",
        "1,2\nJa.,Yes.\nNein.,No.\n",
        ",0,1\n0,Ja.,Yes.\n1,Nein.,No.\n",
        "0,1\n0,Dull.\n1,Fine.\n",
    ],
)
def test_a_first_row_that_could_be_either_is_asked_about(save, text):
    with pytest.raises(MinnlpError, match=r"line 1: cannot tell whether .*--header or --no-header"):
        read_table(save(text))
    rows = list(csv.reader(text.splitlines()))
    assert cells(read_table(save(text), header=False)) == rows
    assert cells(read_table(save(text), header=True)) == rows[1:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("News\n" + BODY, "line 1: could be a title"),
        ("News,\n" + BODY, "line 1: could be a title"),
        ("News,\n,\n" + BODY, "line 1: could be a title"),
        ("sport,A goal.\n\n" + CLEAN, "line 3: looks like the header"),
        ("Yes.,Da.\nEnglish,Romanian\nNo.,Nu.\n", "line 2: looks like the header"),
        ("label,text\n(1-5),[words]\n" + BODY, "line 2: looks like a row of units"),
    ],
)
def test_a_row_that_could_be_data_is_never_dropped(save, text, message):
    with pytest.raises(MinnlpError, match=message):
        read_table(save(text))


def test_every_row_below_the_header_is_data(save):
    assert cells(read_table(save("label,text\n-,-\n" + BODY))) == [["-", "-"], *ROWS]
    assert cells(read_table(save("label,text\n%,kg\n" + BODY), header=True)) == [["%", "kg"], *ROWS]


def test_a_stray_cr_ends_no_row(save):
    assert cells(read_table(save("label,text\na,one\rtwo\n"))) == [["a", "one two"]]


def test_a_table_in_memory():
    table, dialect = table_in(["Prices", "", "name;cost", "Lamp;7,50"], "list", columns=["name"])
    assert (dialect.separator, [(row.place.number, row.cells) for row in table]) == (
        ";",
        [(4, ["Lamp", "7,50"])],
    )


def test_sparse_last_column_and_long_cell(save):
    long = "word " * 100_000 + "end"
    assert cells(read_table(save("1,a,\n" * 1500 + f"2,b,{long}\n")))[-2:] == [
        ["1", "a", ""],
        ["2", "b", long],
    ]


def test_columns_by_name_and_number(save):
    table = read_table(save("id,Text,text ,label\n1,a,b,c\n"))
    assert [table.column(name) for name in ("LABEL", "Text", "3")] == [3, 1, 2]
    with pytest.raises(MinnlpError, match="several columns"):
        table.column("TEXT")
    for missing in ("0", "5", "body"):
        with pytest.raises(MinnlpError, match="choose from 'id', 'Text', 'text', 'label'"):
            table.column(missing)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "label,text\na,one, two\nb,three, four\nc,five, six\n", "line 2: .* 2 columns .* has 3"),
        ("t.csv", CLEAN + "sport\n", "line 5: .* 2 columns .* has 1"),
        ("t.csv", 'label,text\na,fine\nb,"open\nc,next\n', "line 3: a quoted cell"),
        ("t.csv", "a," * 10_001, "over 10,000 columns"),
        ("t.jsonl", "\n", "is empty"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "line 2: not valid JSON"),
        ("t.json", '[\n{"a": 1},\n{"a"}\n]', "line 3: not valid JSON"),
        ("t.json", '[{"a": 1}, [2]]', "row 2: not a JSON object"),
        ("t.json", "[]", "is empty"),
        ("t.jsonl", '{"a": "\\ud83d"}', "line 1: .* half of a character"),
        ("t.parquet", "PAR1 cut", "not a whole Parquet file"),
        ("t.xlsx", "PK", "save the sheet as CSV"),
    ],
)
def test_faults_are_named(save, name, text, message):
    with pytest.raises(MinnlpError, match=f"{name}.*{message}"):
        list(read_table(save(text, name)))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(MinnlpError, match="save it to a file"):
        read_table(tmp_path / "pipe")


@pytest.mark.parametrize("name", ["t.jsonl", "t.json.gz", "t.txt"])
def test_json_lines(save, name):
    records = [
        {"translation": {"en": "Yes 👍", "ro": "Da"}, "n": 1, "tags": ["ș"]},
        {"N": 2.0, "translation": {"ro": None, "en": "No"}, "late": True},
    ]
    table = read_table(save("\n\n".join(map(json.dumps, records)), name))
    assert table.columns == ["translation.en", "translation.ro", "n", "tags", "late"]
    assert cells(table) == [["Yes 👍", "Da", "1", '["ș"]', ""], ["No", "", "2", "", "true"]]
    assert [row.place.number for row in table] == [1, 3]


@pytest.mark.parametrize("gzipped", [False, True])
def test_parquet_with_nested_columns_and_class_names(tmp_path, gzipped):
    features = {"label": {"names": ["World", "Sports"], "_type": "ClassLabel"}, "tags": [{"_type": "Value"}]}
    content = pa.table({"translation": [{"en": "Yes", "ro": "Da"}, None, {"en": "No"}], "label": [1, 0, -1]})
    path = tmp_path / "t.parquet"
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(content.replace_schema_metadata(metadata), path, row_group_size=2)
    if gzipped:
        (tmp_path / "t.parquet.gz").write_bytes(gzip.compress(path.read_bytes()))
        path = tmp_path / "t.parquet.gz"
    table = read_table(path)
    assert table.columns == ["translation.en", "translation.ro", "label"]
    assert cells(table) == [["Yes", "Da", "Sports"], ["", "", "World"], ["No", "", ""]]
    assert str(list(table)[-1].place) == f"{path}, row 3"


def test_several_files_are_matched_by_column_name(save, tmp_path):
    save(CLEAN, "part-1.csv")
    save("Text;Label\nMore.;world\n", "part-2.csv")
    pq.write_table(pa.table({"label": [7], "text": ["Last."]}), tmp_path / "part-3.parquet")
    assert cells(read_table(tmp_path / "part-*")) == [*ROWS, ["world", "More."], ["7", "Last."]]
    save("label,body\nworld,More.\n", "part-4.csv")
    with pytest.raises(MinnlpError, match=r"part-4.csv has the columns .*part-1.csv has"):
        read_table(tmp_path / "part-*")


def test_backslashes_and_numeric_labels_stay_as_they_are(save):
    table = read_table(save('"1","A, b","second\\team \\"\n"4","","\\$5 \\n"\n'))
    assert cells(table) == [["1", "A, b", "second\\team \\"], ["4", "", "\\$5 \\n"]]


@pytest.mark.parametrize(("name", "rows"), [("test.csv", 7600), ("train_combined.csv.gz", 49244)])
def test_ag_news(data, name, rows):
    path = data / "ag_news" / name
    table = read_table(path)
    with (gzip.open if name.endswith(".gz") else open)(path, "rt", encoding="utf-8", newline="") as file:
        expected = list(csv.reader(file))
    assert (table.columns, table.has_header, len(expected)) == (["1", "2", "3"], False, rows)
    assert cells(table) == expected


RECORDS = [{"label": label, "text": text} for label, text in ROWS]
BY_COLUMN = {"label": [label for label, _ in ROWS], "text": [text for _, text in ROWS]}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [RECORDS, {"data": RECORDS}, BY_COLUMN, {key: dict(enumerate(each)) for key, each in BY_COLUMN.items()}],
)
def test_a_whole_json_document(save, document, indent):
    table = read_table(save(json.dumps(document, indent=indent), "t.json"))
    assert (table.columns, cells(table)) == (["label", "text"], ROWS)


def test_an_array_on_one_line_may_be_longer_than_a_line_of_text(save):
    assert len(cells(read_table(save(json.dumps([{"text": "a" * 1000}] * 1100), "t.json")))) == 1100
