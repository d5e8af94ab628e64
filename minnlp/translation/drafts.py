"""Makes one translation from what the model wrote for the parts of a sentence, each perhaps in a frame."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minnlp.t5.tokenizer import Tokenizer
from minnlp.translation.alignment import Draft
from minnlp.translation.capitals import is_common, with_capital
from minnlp.translation.words import Aligned, Weights, Word

QUOTES = '"“”„«»'


def join_drafts(
    reading: list[Word], cuts: list[int], drafts: Sequence[Draft], frame: int, tokenizer: Tokenizer
) -> tuple[Aligned, Weights | None]:
    """The translation and the source's coverage. `frame` counts the words put before each part."""
    words: list[Word] = []
    blocks, coverage = [], []
    for (first, last), draft in zip(pairwise(cuts), drafts, strict=True):
        source, own_words = reading[first:last], slice(frame, frame + last - first)
        part = Aligned(list(draft.aligned.words), draft.aligned.weights[:, own_words])
        if frame:
            remove_frame(source, part, frame)
        match_start(source[0].text, part, tokenizer)
        match_end(source, part)

        words += [Word(" " * bool(words), word.text) for word in part.words[:1]] + part.words[1:]
        blocks.append(np.zeros((len(part.words), len(reading)), dtype=np.float32))
        blocks[-1][:, first:last] = part.weights
        if draft.coverage is not None:
            coverage.append(draft.coverage[own_words] * bool(part.words))
    return Aligned(words, np.concatenate(blocks)), np.concatenate(coverage) if coverage else None


def remove_frame(source: list[Word], part: Aligned, frame: int) -> None:
    """If the frame's end cannot be found, nothing is left."""
    ends = [index for index, word in enumerate(part.words[: frame + 4]) if word.text in ":,!"]
    part.delete(range(ends[0] + 1 if ends else len(part.words)))
    quotes = [index for index, word in enumerate(part.words) if word.text in QUOTES]
    if len(quotes) > (own := sum(word.text in QUOTES for word in source)):
        part.delete(sorted({quotes[0], quotes[-1]}) if own else quotes)
    if part.words and source[0].text[0].isupper():
        part.rewrite(0, with_capital(part.words[0].text))


def match_start(first: str, part: Aligned, tokenizer: Tokenizer) -> None:
    """The model likes whole sentences and lists, so it gives a fragment a capital or a bullet."""
    while part.words and part.words[0].text in "-–—•*:,." and part.words[0].text != first:
        part.delete([0])
    if part.words and first.islower():
        written = part.words[0].text
        is_one_token = len(tokenizer.encode(written.lower())) == 2  # a German noun in lower case is not
        if is_one_token and is_common(written, tokenizer):
            part.rewrite(0, written.lower())


def match_end(source: list[Word], part: Aligned) -> None:
    """A heading gets no full stop, and half a sentence keeps its comma."""
    if not part.words:
        return
    last, written = source[-1], part.words[-1].text
    if written in ".!" and not last.is_punctuation:
        part.delete([len(part.words) - 1])
    elif last.text in ",;:" and written != last.text:
        part.delete([len(part.words) - 1] if written in ".,;:" else [])
        part.insert(len(part.words), last, len(source) - 1)
