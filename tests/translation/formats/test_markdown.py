import pytest

from minnlp.errors import MinnlpWarning
from minnlp.translation.prose import Markup
from tests.translation.formats.stand_ins import changing, prose_in, saying, translate

UPPER = changing(str.upper)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("---\ntitle: a\n---\ntext\n\n---\nmore\n---\n", "---\ntitle: a\n---\nTEXT\n\n---\nMORE\n---\n"),
        (
            "```\ncode\n```\n\n    code\n\n$$\nx\n$$\n\nuse `a` $b$",
            "```\ncode\n```\n\n    code\n\n$$\nx\n$$\n\nUSE `a` $b$",
        ),
        ("| a \\| b | `c` |\n|-|-|\n| d |", "| A \\| B | `c` |\n|-|-|\n| D |"),
        ("- [x] done[^n]\n\n[^n]: note", "- [x] DONE[^n]\n\n[^n]: NOTE"),
        ("> [!NOTE]\n> one\n> two", "> [!NOTE]\n> ONE\n> TWO"),
        ('see [it](u "title") ![alt](p)', 'SEE [IT](u "TITLE") ![ALT](p)'),
        (
            "see [a], [b][] or [c][a]\n\n[a]: u 'tip'\n[b]: v",
            "SEE [A][a], [B][b] OR [C][a]\n\n[a]: u 'TIP'\n[b]: v",
        ),
        ("see [GNU] or [`b`]\n\n[GNU]: u\n[`b`]: v", "SEE [GNU] OR [`b`]\n\n[GNU]: u\n[`b`]: v"),
        ("[![build](b.svg)](ci)", "[![BUILD](b.svg)](ci)"),
        ("at <http://a.b> or www.a.b/c_(d), @me :tada:", "AT <http://a.b> OR www.a.b/c_(d), @me :tada:"),
        ("a &amp; b&nbsp;c \\*d\\* [1] e_f", "A &amp; B&nbsp;C \\*D\\* [1] E_F"),
        ("press <kbd>a</kbd> <b>now</b>", "PRESS <kbd>a</kbd> <b>NOW</b>"),
        (
            '<p align="center">\n  <img alt="logo"> hi\n</p>',
            '<p align="center">\n  <img alt="LOGO"> HI\n</p>',
        ),
        ('<div translate="no">\n\nkept\n\n</div>\n\nnot', '<div translate="no">\n\nkept\n\n</div>\n\nNOT'),
        ("## 1. start ##\n\ntitle\n---", "## 1. START ##\n\nTITLE\n---"),
        ("!!! note\n    text\n\n:::tip\ntext\n:::", "!!! note\n    TEXT\n\n:::tip\nTEXT\n:::"),
        ("{% if a %}\nhi {{ b_c }}\n{% endif %}", "{% if a %}\nHI {{ b_c }}\n{% endif %}"),
    ],
)
def test_only_the_prose_changes(source, expected):
    assert translate(source, "markdown", UPPER) == expected


def test_passages_are_whole_sentences_without_escapes():
    assert prose_in("> - One *two\n>   three* caf&eacute; \\* `x`", "markdown") == [
        "One ⟨two three⟩ café * ¤"
    ]
    assert prose_in("Jane  \nMill Lane\\\nOxford", "markdown") == ["Jane", "Mill Lane", "Oxford"]
    assert prose_in("[Home](a) | [About](b)", "markdown") == ["⟨Home⟩", "⟨About⟩"]


def test_a_heading_that_the_page_links_to_keeps_its_anchor():
    source = "[go](#first-steps-1)\n\n# First steps\n\n# First steps!\n"
    expected = '[GO](#first-steps-1)\n\n# FIRST STEPS\n\n# <a id="first-steps-1"></a>FIRST STEPS!\n'
    assert translate(source, "markdown", UPPER) == expected


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("word", "# *a* <b> [c](d)", "\\# \\*a\\* \\<b> \\[c\\](d)"),
        ("word", "a <!-->", "a \\<!-->"),
        ("word", "1. Januar", "1\\. Januar"),
        ("- word", "[x] a", "- \\[x\\] a"),
        ("# word", "a #", "# a \\#"),
        ("word\n---", "a | b", "a \\| b\n---"),
        ("one two\nthree four", "vom 1. - Mai", "vom 1. -\nMai"),
        ("- one\n  two\n- x", "a", "- a\n- a"),
        ("word", "", "word"),
    ],
)
def test_what_the_model_writes_stays_text(source, output, expected):
    assert translate(source, "markdown", saying(output)) == expected


def arranging(*template):
    """A translator that returns `template`, with each number replaced by that markup of the passage."""

    def translator(passage):
        markup = [piece for piece in passage.pieces if isinstance(piece, Markup)]
        return [piece if isinstance(piece, str) else markup[piece] for piece in template]

    return translator


@pytest.mark.parametrize(
    ("source", "template", "expected"),
    [
        ("a **b** c", ["x", 0, " y ", 1, "z"], "x **y** z"),
        ("a _b_ c", ["Haus", 0, "tür", 1], "Haus<em>tür</em>"),
        ("a `b` `c`", [1, 0, " x"], "`c` `b` x"),
        ("see http://a.b now", ["die", 0, "-Seite"], "die http://a.b -Seite"),
        ("see [b](u) or [c](v)", [0, "x ", 2, "y", 3, " z", 1], "[x](u) [y](v) z"),
    ],
)
def test_markup_still_parses_where_it_lands(source, template, expected):
    assert translate(source, "markdown", arranging(*template)) == expected


def test_a_translation_that_no_spelling_saves_is_left_out_with_a_warning():
    with pytest.warns(MinnlpWarning, match="line 3: left untranslated"):
        assert translate("\n\na <!-- b --> c", "markdown", arranging(0, " x")) == "\n\na <!-- b --> c"
