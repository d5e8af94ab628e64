"""WebVTT subtitles, read by webvtt-py. Notes, styles, regions and the cues' names and settings are kept."""

import html
from functools import partial

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from minnlp.errors import MinnlpError
from minnlp.translation.formats import cues
from minnlp.translation.prose import Part


def split(document: str) -> list[Part]:
    if not document.strip():
        return [document]
    try:
        captions = webvtt.from_string(document.lstrip()).captions
    except MalformedFileError as error:
        raise MinnlpError("line 1: not WebVTT; start the file with WEBVTT, or give --format srt") from error
    except MalformedCaptionError as error:
        raise MinnlpError(f"a cue's times are wrong ({error}); correct them") from error
    return cues.split(document, [caption.lines for caption in captions], partial(html.escape, quote=False))
