"""Raw text as sentences, and as CoNLL-U that has only its words filled in."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from minnlp.data.sentences import whole_sentence_spans
from minnlp.data.tagged.conll import EMPTY
from minnlp.data.tagged.words import Conventions, split_tokens

WRAP_WIDTHS = range(30, 133)  # in characters
FULL = 0.7  # of the width; a wrapped line that is shorter ends its paragraph


def wrap_width(lines: Sequence[str]) -> int | None:
    """The margin of text that is broken in mid-sentence to fit a page. Other text has a paragraph a line."""
    breaks = [(line, following) for line, following in pairwise(lines) if line and following]
    if not breaks:
        return None
    width = sorted(len(line) for line, _ in breaks)[len(breaks) * 9 // 10]
    run_on = sum(len(line) > FULL * width and following[0].islower() for line, following in breaks)
    return width if width in WRAP_WIDTHS and 2 * run_on >= len(breaks) else None


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    lines = [" ".join(line.split()) for line in lines]
    width, paragraph = wrap_width(lines), []
    for line, following in pairwise([*lines, ""]):
        paragraph.append(line)
        if not (width and line and following and (len(line) > FULL * width or following[0].islower())):
            yield " ".join(paragraph)
            paragraph = []


def split_sentences(lines: Iterable[str]) -> Iterator[str]:
    for paragraph in paragraphs(lines):
        yield from (paragraph[start:end] for start, end in whole_sentence_spans(paragraph))


def text_to_conllu(lines: Iterable[str], conventions: Conventions | None = None) -> list[str]:
    written = []
    for number, sentence in enumerate(split_sentences(lines), start=1):
        rows = conllu_rows(sentence, conventions or Conventions())
        written += [f"# sent_id = {number}", f"# text = {sentence}", *rows, ""]
    return written


def conllu_rows(sentence: str, conventions: Conventions) -> Iterator[str]:
    unknown, first = "\t".join(EMPTY * 7), 1
    for token, words, is_glued in split_tokens(sentence, conventions):
        misc = "SpaceAfter=No" if is_glued else EMPTY
        if len(words) == 1:
            yield f"{first}\t{token}\t{unknown}\t{misc}"
        else:
            yield f"{first}-{first + len(words) - 1}\t{token}\t{unknown}\t{misc}"
            yield from (f"{id}\t{word}\t{unknown}\t{EMPTY}" for id, word in enumerate(words, start=first))
        first += len(words)
