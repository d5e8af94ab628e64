"""What holds whatever the model writes."""

import random
import re
from xml.etree import ElementTree

import pytest

from minnlp.translation.formats import FORMATS
from tests.translation.formats.generated import GENERATORS
from tests.translation.formats.judges import JUDGES
from tests.translation.scripted import Scripted, anything, copying, rot13, word_for_word

PROTECTED = [
    "\n",
    "",
    "",
    "",
    "https://example.org/a_(b)?c=d&e=f",
    "me@example.org",
    "/etc/network/interfaces",
    "C:\\Users\\me",
    "docs/index.md",
    "`a`\n",
    "",
    "",
    "",
    "%1$s",
    "%(count)d",
    "%.1f",
    "%-10s",
    "{name}",
    "{{customer.name}}",
    "{price:.2f}",
    "${HOME}",
    "&euro;",
    "&lt;",
    "&#8364;",
    "👨\u200d👩\u200d👧",
    "🍕",
    "--dry-run\n",
    "",
    "",
    "",
    "snake_case",
    "Łukasz",
    "Привет",
    "你好",
    "m²",
    "\x1b",
    "\ue000",
    "\U000f0001",
    "</s>",
    "<extra_id_0>",
    "<br/>",
    "&nbsp;",
    "@someone\n",
]
PROTECTED = [piece.strip("\n") for piece in PROTECTED if piece.strip("\n")]
PROSE = "the old house is 12 feet high , and We sold it . Why ? STOP HERE Dvořák naïve 1,250".split()  # noqa: SIM905


def line_of(rng):
    """A line of prose with protected pieces and nested tags, and those pieces."""
    pieces, words, waiting = rng.sample(PROTECTED, rng.randint(0, 6)), [], []
    mixed = pieces + rng.choices(PROSE, k=rng.randint(1, 14))
    rng.shuffle(mixed)
    for number, word in enumerate(mixed):
        if rng.random() < 0.2:
            word, waiting = f"<t{number}>{word}", [*waiting, f"</t{number}>"]
        while waiting and (rng.random() < 0.4 or number == len(mixed) - 1):
            word += waiting.pop()
        words.append(word)
    return rng.choice(["", "", "- ", "## ", "1. ", "  "]) + " ".join(words), pieces


def tags_of(text):
    return re.findall(r"</?t\d+>", text)


@pytest.mark.parametrize("kind", ["anything", "reversing"])
def test_every_protected_piece_and_tag_comes_back_once_and_well_nested(t5, kind):
    write = anything(0) if kind == "anything" else word_for_word(rot13, reverse=True)
    model, rng = Scripted(t5.tokenizer, write), random.Random(0)
    lines, pieces = zip(*(line_of(rng) for _ in range(150)), strict=True)
    outputs = model.translate("\n".join(lines), format="lines").split("\n")
    for line, own, output in zip(lines, pieces, outputs, strict=True):
        assert [output.count(piece) for piece in own] == [1] * len(own), (line, output)
        assert sorted(tags_of(output)) == sorted(tags_of(line))
        ElementTree.fromstring("<line>" + "".join(tags_of(output)) + "</line>")
        assert output.startswith(re.match(r"(- |## |1\. |  )?", line)[0])
    assert sum(map(str.__ne__, lines, outputs)) > 90  # or else leaving every line alone would pass


def test_a_model_that_copies_gives_every_line_back(t5):
    rng = random.Random(1)
    text = "\n".join(line_of(rng)[0] for _ in range(200)).replace("1,250", "1250")
    assert Scripted(t5.tokenizer, copying).translate(text, format="lines") == text


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_survives_a_model_that_copies_and_any_other(t5, format):
    options = {"format": format, "columns": ["2"] if format == "table" else ()}
    copier, vandal = Scripted(t5.tokenizer, copying), Scripted(t5.tokenizer, anything(2))
    changed = 0
    for seed in range(8):
        document = GENERATORS[format](random.Random(seed))
        copied, translated = (model.translate(document, **options) for model in (copier, vandal))
        assert JUDGES[format](translated) == JUDGES[format](copied)
        assert format == "po" or copied == document  # a catalogue's copies go into its empty translations
        changed += translated != copied
    assert changed >= 4


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("we <b>sold the</b> old <i>house</i> today", "gbqnl <i>ubhfr</i> byq <b>gur fbyq</b> jr"),
        ("<a>we <b>sold</b> the</a> house", "ubhfr <a>gur <b>fbyq</b> jr</a>"),
        ("we **sold** the [old house](x.html) today", "gbqnl [ubhfr byq](x.html) gur **fbyq** jr"),
        ("<b>we sold it</b>", "<b>vg fbyq jr</b>"),
        ("we <b>s</b>old houses", "ubhfrf <b>fbyq</b> jr"),
        ("we sent %1$s over %2$s today", "gbqnl %2$s bire %1$s frag jr"),
        ("we sent %s over %x today", "gbqnl %s bire %x frag jr"),
    ],
)
def test_tags_and_placeholders_follow_their_words(t5, source, expected):
    assert Scripted(t5.tokenizer, word_for_word(rot13, reverse=True)).translate(source) == expected


def test_the_model_sees_no_markup_and_a_sound_sentence_only_once(t5):
    model = Scripted(t5.tokenizer, word_for_word(rot13))
    model.translate('- 🎉 Send <a href="/x">%d files</a> to me@example.org &amp; wait.<br>WHERE IS LONDON?')
    assert model.prompts == ["Send 17 files to XY & wait.", "Where is London?"]
