from pathlib import Path

import pytest

from minnlp.errors import MinnlpError
from tests.translation.formats.stand_ins import changing, prose_in, saying, translate

FILM = (Path(__file__).parent / "samples" / "film.srt").read_text()
SRT = "1\n00:00:01,000 --> 00:00:02,000\n"
VTT = "WEBVTT Title\n\nSTYLE\n::cue {}\n\nNOTE a note\n\nfirst cue\n00:01.000 --> 00:02.000 line:0\n"


def test_a_cue_is_whole_and_two_speakers_stay_apart():
    assert prose_in(FILM, "srt")[1:4] == [
        "I told you that I would never go back to that house.",
        "No.",
        "Why not?",
    ]


@pytest.mark.parametrize(
    ("text", "passages"),
    [
        ("{\\an8}<i>We go\nhome</i>", ["We go home"]),
        ("<i>- Go\n- No</i>", ["Go", "No"]),
        ("[sighs] \nwe go\nJOHN: No", ["sighs", "we go", "JOHN: No"]),
        ("<v Ann>We <c.red>go</c>\n<v Bob>now &amp; then", ["We ⟨go⟩", "now ¤ then"]),
    ],
)
def test_where_the_prose_is(text, passages):
    assert prose_in(SRT + text, "srt") == prose_in(VTT + text, "vtt") == passages


def test_cues_without_text_numbers_or_empty_lines_are_read():
    times = "00:00:03,000 --> 00:00:04,000"
    assert prose_in(f"\n{SRT}\n2\n{times}\nOne\n3\n{times}\nTwo\n\n\n{times}\nThree\n\n\n", "srt") == [
        "One",
        "Two",
        "Three",
    ]


def test_what_the_model_writes_stays_text():
    assert translate(f"{SRT}word\n", "srt", saying("a --> <b> < 3")) == f"{SRT}a → ‹b> < 3\n"
    assert translate(f"{VTT}word\n", "vtt", saying("a --> <b>")) == f"{VTT}a --&gt; &lt;b&gt;\n"
    assert translate(f"{SRT}two\nlines\n", "srt", saying("Wort")) == f"{SRT}Wort\n"
    assert translate(f"{SRT}two\nlines\n", "srt", saying("ja - nein")) == f"{SRT}ja -\nnein\n"


def test_timestamps_in_a_cue_still_rise():
    output = translate(f"{VTT}a <00:01.200> b <00:01.500> c", "vtt", lambda passage: passage.pieces[::-1])
    assert output == f"{VTT}c<00:01.200> b <00:01.500>a"


@pytest.mark.parametrize(
    ("format", "document", "message"),
    [
        ("srt", "Just some text.\n", "line 1: not a cue"),
        ("srt", f"{SRT}One\n\n2\n00:03 --> 00:04\nTwo\n", "line 6: not a cue"),
        ("vtt", FILM, "line 1: not WebVTT"),
        (
            "vtt",
            "WEBVTT\n\n00:01,000 --> 00:02,000\nOne\n\n00:03.000 --> 00:04.000\nTwo\n",
            "line 3: not a cue",
        ),
    ],
)
def test_a_cue_that_cannot_be_read_is_named(format, document, message):
    with pytest.raises(MinnlpError, match=message):
        translate(document, format, changing(str.upper))
