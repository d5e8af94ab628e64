import textwrap
from pathlib import Path

import pytest

from minnlp.translation.formats.text import may_continue
from tests.translation.formats.stand_ins import changing, prose_in, saying, translate

LETTER = (Path(__file__).parent / "samples" / "letter.txt").read_text()
SENTENCES = [
    "The council said on Monday that the old bridge would stay closed until engineers had looked at it.",
    "Nobody was hurt.",
    "Bridge closed after storm",
    "Drivers who want to reach the town from the north are asked to follow the signs and to ask Mr. Smith.",
    "The last repair, which took place in the summer of 1998, cost more than the bridge itself had done.",
]


def test_a_letter_has_whole_sentences_and_keeps_its_signature():
    passages = prose_in(LETTER, "text")
    assert len(passages) == 5 and passages[-2:] == ["Yours sincerely,", "The Service Team"]
    assert "we can not accept" in passages[1]


@pytest.mark.parametrize("width", [40, 60, 72, 80])
def test_wrapped_sentences_come_back_whole_without_empty_lines_between_them(width):
    document = "".join(textwrap.fill(sentence, width) + "\n" for sentence in SENTENCES * 3)
    assert prose_in(document, "text") == SENTENCES * 3
    assert prose_in(document, "lines") == document.splitlines()


@pytest.mark.parametrize(
    "lines",
    [
        SENTENCES,
        [sentence.lower().rstrip(".") for sentence in SENTENCES],
        ["apple", "pear", "plum"],
        ["Jane Example", "12 Mill Lane", "Oxford"],
        ["the house is small", "the garden is large."],
        ["i would come back to this place any day of the week if i could", "great food and friendly people"],
        ["Five things that business wants from the new prime minister this year", "Taxes come first."],
        ["The fog comes in across the quiet bay", "and settles on the roofs of every house", "till morning."],
        ["- Wash the apples and cut them into slices about as thick as a coin", "- add the sugar."],
        ["Name of the part       Price in euros       Number left in the shop", "screw       2       many."],
    ],
)
def test_lines_that_stand_alone_are_never_joined(lines):
    assert prose_in("\n".join(lines), "text") == lines


def test_an_option_keeps_its_column_before_its_help():
    assert translate("  -a, --all=N    show all\n", "text", saying("alle")) == "  -a, --all=N    alle\n"


def test_a_longer_translation_is_wrapped_in_the_same_proportions():
    document = "> " + textwrap.fill(SENTENCES[0], 66, subsequent_indent="> ") + "\n"
    first, second = translate(document, "text", changing(lambda prose: f"{prose} {prose}")).splitlines()
    assert first.startswith("> The") and second.startswith("> ") and 1.6 < len(first) / len(second) < 2.2


def test_a_short_translation_leaves_its_spare_lines_empty():
    assert translate(textwrap.fill(SENTENCES[0], 72) + "\n", "text", saying("Nein")) == "Nein\n\n"


def test_no_line_breaks_inside_code_or_before_french_punctuation():
    output = translate(textwrap.fill(SENTENCES[0], 72), "text", saying("Tapez `make all now` !"))
    assert output == "Tapez\n`make all now` !"


def test_a_window_may_end_after_a_sentence_or_an_empty_line():
    assert may_continue("and the old bridge would") and may_continue("so we asked Mr.")
    assert not may_continue("Nobody was hurt.") and not may_continue("")
