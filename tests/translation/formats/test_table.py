from pathlib import Path

import pytest

from minnlp.errors import MinnlpError
from tests.translation.formats.stand_ins import changing, prose_in, saying, translate

ITEMS = (Path(__file__).parent / "samples" / "items.csv").read_text()


def test_columns_are_chosen_by_name_in_any_case_or_by_number():
    assert prose_in(ITEMS, "table", columns=["NAME", "4"])[2:4] == [
        "Wooden table",
        "A large table, made of oak",
    ]


def test_a_first_row_that_might_be_data_is_translated():
    assert prose_in("Chair,Stuhl\nLamp,Lampe\n", "table", columns=["1"]) == ["Chair", "Lamp"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('Prices\n\nid;text\n"1"; "a ""b""\nc"\n\n2;d', 'Prices\n\nid;text\n"1"; "A ""B""\nC"\n\n2;D'),
        ('id\ttext\n1\t"a\n2\tb\n', 'id\ttext\n1\t"A\n2\tB\n'),
        ("id,text\n1,=sum(a1)\n2,\n3,- a\n", "id,text\n1,=sum(a1)\n2,\n3,- A\n"),
    ],
)
def test_other_cells_and_formulas_keep_their_bytes(source, expected):
    assert translate(source, "table", changing(str.upper), columns=["text"]) == expected


@pytest.mark.parametrize(
    ("separator", "output", "cell"),
    [(",", 'a, "b"', '"a, ""b"""'), (";", "a, b", "a, b"), (",", "=1+1", "'=1+1"), ("\t", '"a\tb', "“a b")],
)
def test_what_the_model_writes_stays_in_its_cell_as_text(separator, output, cell):
    start = f"id{separator}text\n1{separator}"
    assert translate(f"{start}word\n", "table", saying(output), columns=["text"]) == f"{start}{cell}\n"


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (ITEMS, [], "^name the columns .* 'id', 'name', 'price', 'description'"),
        (ITEMS, ["colour"], "^no column 'colour'; choose from 'id'"),
        (ITEMS + "4,Bed,9.00,Soft, and wide\n", ["name"], "^line 5: the table has 4 columns"),
    ],
)
def test_mistakes_name_their_cause(table, columns, message):
    with pytest.raises(MinnlpError, match=message):
        prose_in(table, "table", columns=columns)
