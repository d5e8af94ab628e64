import gzip
import json
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minnlp import MinnlpError
from minnlp.data.tagged import parse_tagged, read_tagged
from minnlp.data.tagged.detection import tagged_format


def conllu(*rows):
    """Rows with | between their first cells, filled up to ten columns."""
    cells = [row.split("|") for row in rows]
    return "".join("\t".join(row + ["_"] * (10 - len(row)) * (len(row) > 1)) + "\n" for row in cells)


TREEBANK = conllu(
    "# text = del 10 000 # _",
    "1-2|del",
    "1|de|de|ADP|sp",
    "2|el|el|DET|da",
    "2.1|es|ser|AUX",
    "3|10 000|10 000|NUM|z",
    "",
    "1|#|#|SYM|f|_|_|_|_|SpaceAfter=No",
    "2|_|_|PUNCT|f",
)
WORDS, TAGS = [["de", "el", "10 000"], ["#", "_"]], [["ADP", "DET", "NUM"], ["SYM", "PUNCT"]]


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.txt", **options):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
        return read_tagged(tmp_path / name, **options)

    return read


def contents(file):
    return [each.words for each in file.sentences], [each.tags for each in file.sentences]


@pytest.mark.parametrize("name", ["a.conllu", "a.conllu.gz"])
def test_ranges_and_empty_nodes_are_not_words_and_odd_forms_are(read, name):
    file = read(TREEBANK, name)  # it has no final blank line
    assert contents(file) == (WORDS, TAGS)
    assert [each.lines for each in file.sentences] == [[3, 4, 6], [8, 9]]


def test_only_the_predicted_column_changes(read):
    lines = read(TREEBANK, tag="XPOS").retagged([["1", "2", "3"], ["4", "5"]])
    expected = TREEBANK
    for new, old in enumerate(["sp", "da", "z", "f", "f"], start=1):
        expected = expected.replace(f"\t{old}\t", f"\t{new}\t", 1)
    assert lines == expected.splitlines()


def test_a_tag_can_live_inside_misc():
    file = parse_tagged(TREEBANK.splitlines(), "a", tag="misc:NER")
    lines = file.retagged([["O", "O", "B-X"], ["B-Y", "O"]])
    assert lines[7].endswith("\tSpaceAfter=No|NER=B-Y") and lines[2].endswith("_\tNER=O")
    again = parse_tagged(lines, "a", tag="MISC:NER")
    assert contents(again)[1] == [["O", "O", "B-X"], ["B-Y", "O"]]
    assert again.retagged(contents(file)[1]) == TREEBANK.splitlines()


def test_new_features_are_sorted():
    line = "1\ta\t_\t_\t_\tCase=Nom|NumType=Card\t_\t_\t_\t_"
    (new,) = parse_tagged([line], "a", tag="feats:Number").retagged([["Sing"]])
    assert new.split("\t")[5] == "Case=Nom|Number=Sing|NumType=Card"


def test_conllu_plus_names_its_columns(read):
    text = "# global.columns = FORM LEMMA MY:NE\n# a comment\n#\thash\tO\nParis\tparis\tB-LOC\n"
    assert contents(read(text)) == ([["#", "Paris"]], [["O", "B-LOC"]])
    assert contents(read(text, word="lemma", tag="my:ne"))[0] == [["hash", "paris"]]


COLUMNS = "de ADP\nel DET\n10\u00a0000 NUM\n\n# SYM\n_ PUNCT\n"


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS,
        COLUMNS.replace(" ", "\t").replace("\n\n", "\n\t\n"),  # as in WNUT17
        COLUMNS.replace(" ", "\t", 2),
        COLUMNS.replace(" ", " \t ").replace("\n", " \t\n"),
        COLUMNS.replace(" ", "   x   "),
        "-DOCSTART- O\n\n" + COLUMNS.replace("\n\n", "\n-DOCSTART- -X- O\n"),
        "\ufeff\n\n" + COLUMNS.replace("\n", "\r\n"),
        "ADP\tde\nDET\tel\nNUM\t10\u00a0000\n\nSYM\t#\nPUNCT\t_\n",
        "Word\tTag\n# id = 1\n" + COLUMNS,
        "1 de ADP\n2 el DET\n3 10\u00a0000 NUM\n\n1 # SYM\n2 _ PUNCT\n",
        "de/ADP el/DET  10\u00a0000/NUM\n\n#/SYM _/PUNCT\n",
    ],
)
def test_layouts_give_the_same_sentences_and_are_written_back(read, text):
    file = read(text)
    assert contents(file) == ([["de", "el", "10\u00a0000"], ["#", "_"]], TAGS)
    changed = file.retagged([["ADP", "X", "NUM"], ["SYM", "PUNCT"]])
    assert changed == [line.replace("DET", "X") for line in file.lines]


def test_columns_by_number_and_new_columns(read):
    text = "He PRP B-NP\nran VBD B-VP\n"
    assert contents(read(text, tag="2"))[1] == [["PRP", "VBD"]]
    assert parse_tagged(text.splitlines(), "a", tag="4").retagged([["a", "b"]])[1] == "ran VBD B-VP b"
    assert parse_tagged(text.splitlines(), "a", word="3").retagged([["a", "b"]])[1] == "ran VBD B-VP b"
    untagged = parse_tagged(["He", "ran", "", "."], "a", tag="upos")
    assert untagged.retagged([["a", "b"], ["c"]]) == ["He\ta", "ran\tb", "", ".\tc"]


def test_quotes_that_a_spreadsheet_added_are_removed(read):
    assert contents(read('""""\tA\n"\tB\n"so"\tC\n"a"\t"D"\n')) == ([['"', '"', '"so"', "a"]], [list("ABCD")])


@pytest.mark.parametrize("top", ["My corpus\n\n", "Wort\tEtikett\n", "Exported: 2024-05-01\n"])
def test_a_title_is_skipped_only_above_a_header(read, top):
    with pytest.raises(MinnlpError, match=r"line 1: cannot tell whether .* is a tag or part of a title"):
        read(top + COLUMNS)
    assert contents(read(top + "word tag\n" + COLUMNS))[1] == TAGS
    assert contents(read("word tag\n" + top + COLUMNS))[0][0][0] == top.split()[0]


def test_a_comment_of_one_word_is_no_word(read):
    assert contents(read(COLUMNS.replace("\n\n", "\n\n# second\n")))[1] == TAGS


SENTENCES = [["The", "café", "opens"], ["Dogs", ",", "cats"], ["2", "birds"]]
SENTENCE_TAGS = [["DET", "NOUN", "VERB"], ["NOUN", "PUNCT", "NOUN"], ["NUM", "NOUN"]]


@pytest.mark.parametrize(
    ("header", "row", "between"),
    [
        ("word,tag\n", "{quoted},{tag}\n", "\n"),
        ("", "{word},{tag}\n", "\n"),
        ("", "{word}, {tag}\n", "\n"),
        ("Corpus;\n;\nToken;Label\n", "{word};{tag}\n", ";\n"),
        ("", "{quoted},{tag},\n", ",,\n"),
        ("", "{sentence}\t{word}\t{tag}\n", ""),
        ("", "s{sentence} {number} {word} {tag}\n", ""),
        ("", "{number}\t{word}\t{tag}\n", ""),
        ("Sentence #,Word,POS,Tag\n", "{start},{quoted},X,{tag}\n", ""),
        ("Sentence #\tWord\tPOS\tTag\n", "{start}\t{word}\tX\t{tag}\n", ""),
        ("word,tag,note\n", "{quoted},{tag},checked\n", "\n"),
        ("", "doc7 {number} {word} {tag}\n", "\n"),
        ("tag,word,sentence_id\n", "{tag},{quoted},{sentence}\n", ""),
        ("word,tag,utterance\n", "{quoted},{tag},u{sentence}\n", ""),
        ("", "{word}\t{sentence}\t{tag}\n", ""),
    ],
)
def test_spreadsheets_and_sentence_ids(read, header, row, between):
    def line(sentence, number, word, tag):
        start = f"Sentence: {sentence}" if number == 1 else ""
        quoted = '","' if word == "," else word
        return row.format(sentence=sentence, number=number, word=word, tag=tag, start=start, quoted=quoted)

    blocks = [
        "".join(line(sentence, number, *pair) for number, pair in enumerate(zip(*both, strict=True), start=1))
        for sentence, both in enumerate(zip(SENTENCES, SENTENCE_TAGS, strict=True), start=1)
    ]
    file = read(header + between.join(blocks))
    assert contents(file) == (SENTENCES, SENTENCE_TAGS) and tagged_format(file.lines) == "columns"
    changed = file.retagged([[tag.replace("PUNCT", "SYM") for tag in tags] for tags in SENTENCE_TAGS])
    assert changed == [line.replace("PUNCT", "SYM") for line in file.lines]


@pytest.mark.parametrize("ids", ["1 1 1 2 2 2 3 3", "s9 s9 s9 s10 s10 s10 s4 s4", "1 2 3 1 2 3 1 2"])
def test_ids_in_the_last_column_are_never_taken_for_tags(read, ids):
    rows = zip(chain(*SENTENCES), chain(*SENTENCE_TAGS), ids.split(), strict=True)
    text = "".join("\t".join(row) + "\n" for row in rows)
    with pytest.raises(MinnlpError, match=r"column 3 seems to number the sentences or the words.*--tag"):
        read(text)
    assert contents(read(text, tag="2")) == (SENTENCES, SENTENCE_TAGS)
    with_index = "".join(f"{number}\t{line}" for number, line in enumerate(text.splitlines(keepends=True)))
    assert contents(read(with_index, tag="3")) == (SENTENCES, SENTENCE_TAGS)
    assert contents(read(text, tag="3"))[1] == contents(read("word\tpos\tlabel\n" + text))[1] == [ids.split()]


def test_tags_may_be_numbers(read):
    assert contents(read("a X 0\nb X 1\nc X 0\nd X 0\ne X 1\nf X 2\ng X 0\n"))[1] == [list("0100120")]


def test_an_empty_row_does_not_end_a_sentence_that_has_an_id(read):
    assert contents(read("1 a X\n\n1 b X\n1 c X\n2 d X\n"))[0] == [["a", "b", "c"], ["d"]]


def test_the_numbers_of_words_in_short_sentences_are_no_sentence_ids(read):
    assert contents(read("1 a X\n\n1 b X\n\n1 c X\n2 d X\n\n1 e X\n"))[0] == [["a"], ["b"], ["c", "d"], ["e"]]


def test_tags_that_hold_semicolons_stay_whole(read):
    assert contents(read("runs V;PRS;3\ndogs N;NOM;PL\n"))[1] == [["V;PRS;3", "N;NOM;PL"]]


def test_a_header_names_columns(read):
    assert contents(read("Word,POS,Tag\nHe,PRP,O\n", tag="pos"))[1] == [["PRP"]]


def test_lists_of_words_in_json(read):
    records = [{"tokens": words, "tags": tags} for words, tags in zip(SENTENCES, SENTENCE_TAGS, strict=True)]
    file = read("\n".join(map(json.dumps, records)))
    assert (
        contents(file)
        == contents(read(json.dumps(records, indent=1), "a.json"))
        == (SENTENCES, SENTENCE_TAGS)
    )
    untagged = parse_tagged([json.dumps({"tokens": words}) for words in SENTENCES], "a")
    assert list(map(json.loads, untagged.retagged(SENTENCE_TAGS))) == records


@pytest.mark.parametrize(
    "wrap", [lambda classes: {"feature": classes, "_type": "List"}, lambda classes: [classes]]
)
def test_parquet_as_the_hub_has_it(tmp_path, wrap):
    features = {"ner_tags": wrap({"names": ["O", "B-LOC"], "_type": "ClassLabel"})}
    table = pa.table({"id": ["0"], "tokens": [["in", "Paris"]], "ner_tags": [[0, 1]]})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "a.parquet")
    assert contents(read_tagged(tmp_path / "a.parquet")) == ([["in", "Paris"]], [["O", "B-LOC"]])


def test_the_last_slash_counts(read):
    assert contents(read("1/2/NUM //SYM and/or/CCONJ\n"))[0] == [["1/2", "/", "and/or"]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TREEBANK.replace("el\tDET", "el DET"), {}, "line 4: 9 of the 10 columns"),
        (TREEBANK.replace("el\tDET", "e\tl\tDET"), {}, "line 4: 11 columns, not 10"),
        (TREEBANK.replace("10 000", "10").replace("\t", " "), {}, "line 2: 1 of the 10 columns; put a tab"),
        (TREEBANK.replace("\n\n", "\n"), {}, "line 7: the ID '1' should be 4"),
        (TREEBANK.replace("1-2", "02-Jan"), {}, "line 2: the ID '02-Jan'"),
        (TREEBANK.replace("2\tel", "2\t"), {}, "line 4: the word is missing"),
        (TREEBANK, {"tag": "ner"}, "no column 'ner'; choose one of id, form"),
        (TREEBANK, {"tag": "deprel"}, "no tags in column 'deprel'"),
        (TREEBANK, {"tag": "form"}, "the same column"),
        (COLUMNS.replace("el DET", "el"), {}, "line 2: 1 columns where most lines have 2"),
        (COLUMNS, {"word": "lemma"}, "no column 'lemma'"),
        (COLUMNS, {"tag": "9"}, "no column '9'"),
        ("a/X b/Y\nc/X d e/Y\n", {}, "line 2: 'd' has no tag"),
        ("", {}, "has no sentences"),
        ("word,tag\na,X\n1,000,NUM\nb,X\n", {}, "line 3: 3 columns where most lines have 2"),
        ('{"tokens": ["a"], "pos": ["X"], "ner": ["O"]}', {}, "which of 'pos', 'ner' holds the tags"),
        ('{"tokens": ["a", "b"], "tags": ["X"]}', {}, "line 1: 'tags' does not match the words"),
        ('{"text": "a b"}', {}, "has no list of words"),
        ("This is plain text.\n", {}, "has no tags"),
    ],
)
def test_faults_are_named(read, text, options, message):
    with pytest.raises(MinnlpError, match=f"a.txt.*{message}"):
        read(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Hello",
        "and/or",
        "Hello\n\nworld",
        "Hello.\nThanks!",
        "Hello world .\nGood morning .",
        "STOP THAT NOW\nCOME BACK HERE",
        "\tAn indented line.\n\tAnd another one.",
        "1\tA numbered sentence.\n2\tAnd one more.",
        "http://a.org/X http://b.org/Y",
        "Well, yes\nOh, no\nSo, what",
        "# A heading\n\nSome text under it.",
    ],
)
def test_raw_text_is_not_taken_for_tags(text):
    assert tagged_format(text.splitlines()) == "text"


@pytest.mark.parametrize(
    ("name", "sentences", "words"),
    [
        ("ud_english_ewt/en_ewt-ud-dev.conllu.gz", 2001, 25147),
        ("ud_english_gum/en_gum-ud-dev.conllu.gz", 1575, 28119),
        ("ud_spanish_ancora/es_ancora-ud-dev.conllu.gz", 1654, 53423),
        ("up_english_ewt/en_ewt-up-dev.conllu.gz", 2002, 25148),
        ("conll2000/test.txt", 2012, 47377),
        ("wnut17/wnut17train.conll", 3394, 62730),
    ],
)
def test_real_corpora_have_their_published_sizes(data, name, sentences, words):
    file = read_tagged(data / name)
    assert (len(file.sentences), sum(len(each.words) for each in file.sentences)) == (sentences, words)
    assert file.retagged(contents(file)[1]) == file.lines
