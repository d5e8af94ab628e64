"""SubRip subtitles, read by the `srt` package."""

import re

import srt

from minnlp.translation.formats import cues
from minnlp.translation.formats.inline import Source
from minnlp.translation.prose import Part

# SRT has no escapes, so what would read as an arrow or a tag is written with look-alike characters.
LOOK_ALIKES = {r"-[- ] *>": "→", r"<(?=[A-Za-z/\d]|$)": "‹", r"\{(?=\\)": "("}


def split(document: str) -> list[Part]:
    source = Source(document)
    try:
        contents = [subtitle.content for subtitle in srt.parse(source.view.rstrip())]
    except srt.SRTParseError as error:
        raise cues.unreadable(source.line_at(error.expected_start)) from error
    return cues.split(document, [content.split("\n") if content else [] for content in contents], escape)


def escape(prose: str) -> str:
    for pattern, look_alike in LOOK_ALIKES.items():
        prose = re.sub(pattern, look_alike, prose)
    return prose
