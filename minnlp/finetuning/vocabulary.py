"""A vocabulary that spells the training data: a pretrained one with pieces added, or a new one.

T5's tokenizer can damage a target in three ways. It rewrites characters, such as ² to 2. It turns line breaks
and indentation into single spaces. And it has no piece for characters such as ł, λ and {. `grow_vocabulary`
mends each of these only if the data needs it. Every new piece holds something that the old ones could not
spell, so all other text is cut as before, and means to the model what it did.
"""

import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import regex
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import NormalizerSpec  # type: ignore[attr-defined]

from minnlp.errors import MinnlpError
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.new_tokenizer import extended, from_sentencepiece
from minnlp.t5.tokenizer import SPACES, WORD_START, Tokenizer

MOST_NEW_PIECES = 8000  # besides single characters
WORDS_PER_NEW_PIECE = 25  # a piece that is seldom seen is never learned
# A character that is seen less often than both is listed as rare. `translate` goes on copying names with it.
ENOUGH_TO_LEARN, RARE_SHARE = 100, 0.001  # times, and times per text
LONGEST_INDENT = 16  # spaces in one piece
CHARACTERS_PER_TOKEN = 4
MOST_LINES = 100_000  # from which a new vocabulary is learned
ERRORS_ONLY = 2  # one of sentencepiece's levels of logging

LAYOUT = re.compile(f"[{SPACES.replace(' ', '')}]|  ")  # any white space but a single space
LINE = re.compile(".{1,500}")  # sentencepiece skips long lines
PRINTED_RUN = regex.compile(rf"{WORD_START}?[\p{{L}}\p{{M}}\p{{N}}\p{{P}}\p{{Sm}}\p{{Sk}}\p{{Sc}}]{{1,50}}")


class Texts(NamedTuple):
    """Each function reads the training data from its start. Targets must have been through `tidy`."""

    sources: Callable[[], Iterable[str]]
    targets: Callable[[], Iterable[str]]

    def everything(self) -> Iterator[str]:
        return chain(self.sources(), self.targets())


def tidy(text: str) -> str:
    """One form for texts that differ only in how they were saved: composed accents, and no CRLF."""
    return re.sub("\r+\n", "\n", unicodedata.normalize("NFC", text))


def train_vocabulary(texts: Texts, size: int) -> Tokenizer:
    """A unigram model, as T5's is. It has fewer pieces if the text is short."""
    characters = set(chain.from_iterable(map(set, texts.everything())))
    model = train_sentencepiece(
        (line for text in texts.everything() for line in LINE.findall(text)),
        vocab_size=max(size, 2 * len(characters) + 10),  # each character needs a piece, whatever the size
        input_sentence_size=MOST_LINES,
    )
    return from_sentencepiece(model)


def grow_vocabulary(tokenizer: Tokenizer, texts: Texts) -> Tokenizer:
    """A tokenizer in which every target decodes back to itself, and no source has an unknown token."""
    tokenizer = keep_as_written(tokenizer, texts.targets())
    files = tokenizer.files
    known = {" ", *(piece for piece, _ in files.vocabulary if len(piece) == 1)} - files.rare_characters
    words, length, number = Counter[str](), 0, 0
    for text in texts.everything():
        length, number = length + len(text), number + 1
        if not known.issuperset(tokenizer.rewrite(text)):
            words.update(word for word in tokenizer.words(text) if not known.issuperset(word))

    characters = Counter[str]()
    for word, count in words.items():
        characters.update(dict.fromkeys(set(word) - known, count))
    counts = dict.fromkeys(sorted(characters), 1) | common_pieces(words, known)
    old, tokens = set(tokenizer.pieces.values()), max(length / CHARACTERS_PER_TOKEN, 1)
    scores = {
        piece: round(math.log(count / tokens), 4) for piece, count in counts.items() if piece not in old
    }
    enough = min(ENOUGH_TO_LEARN, RARE_SHARE * number)
    rare = {each for each in (*files.rare_characters, *characters) if characters[each] < enough}
    if not scores and rare == files.rare_characters:
        return tokenizer
    return extended(
        tokenizer, scores, files.charsmap, files.keeps_spaces, rare_characters="".join(sorted(rare))
    )


def keep_as_written(tokenizer: Tokenizer, targets: Iterable[str]) -> Tokenizer:
    """A tokenizer that rewrites nothing in the targets, and keeps white space if they have any layout."""
    files, characters = tokenizer.files, set[str]()
    has_layout = is_rewritten = False
    for target in targets:
        characters.update(target)
        has_layout = has_layout or bool(LAYOUT.search(target))
        is_rewritten = is_rewritten or tokenizer.rewrite(target) != target
    if not is_rewritten and (files.keeps_spaces or not has_layout):
        return tokenizer

    sentencepiece.set_min_log_level(ERRORS_ONLY)
    keeps_spaces = has_layout or files.keeps_spaces
    if keeps_spaces:
        characters.update("\t\r\n")
    rules = {
        written: read
        for written, read in (files.normalizer().Decompile() if files.charsmap else ())
        if not (characters.issuperset(written) and unicodedata.is_normalized("NFC", written))
    }
    if not keeps_spaces:
        return extended(tokenizer, {}, compile_rules(rules), keeps_spaces)

    # Each has the score of one space, so an indentation is cut into as few pieces as it can be.
    old = dict(files.vocabulary)
    spaces = ["\n", "\t", *(WORD_START * width for width in range(2, LONGEST_INDENT + 1))]
    scores = {piece: old[WORD_START] for piece in spaces if piece not in old}
    return extended(tokenizer, scores, compile_rules(rules | {"\r\n": "\n"}), keeps_spaces)


def compile_rules(rules: Mapping[str, str]) -> bytes:
    normalizer = sentencepiece.SentencePieceNormalizer(norm_map=list(rules.items()))
    return NormalizerSpec.FromString(normalizer.serialized_normalizer_spec()).precompiled_charsmap


def common_pieces(words: Counter[str], known: set[str]) -> dict[str, int]:
    """How often each piece with a new character is used, once byte-pair encoding has merged the commonest."""
    runs = Counter[str]()
    for word, count in words.items():
        for run in PRINTED_RUN.findall(word):
            if not known.issuperset(run):
                runs[run.replace(WORD_START, " ")] += count
    if not (merges := min(MOST_NEW_PIECES, runs.total() // WORDS_PER_NEW_PIECE)):
        return {}
    model = train_sentencepiece(
        (f"{run}\t{count}" for run, count in runs.items()),
        input_format="tsv",
        model_type="bpe",
        vocab_size=len({PAD, END, UNKNOWN, *"".join(runs)}) + merges,
        character_coverage=1.0,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
    )
    cutter, pieces = sentencepiece.SentencePieceProcessor(model_proto=model), Counter[str]()
    for run, count in runs.items():
        for piece in cutter.encode(run, out_type=str):
            pieces[piece] += count
    return {piece: count for piece, count in pieces.most_common() if not known.issuperset(piece)}


def train_sentencepiece(lines: Iterator[str], **options: Any) -> bytes:
    """On one thread, so that every process of a run learns the same pieces."""
    model, ids = io.BytesIO(), {"pad_id": PAD, "eos_id": END, "unk_id": UNKNOWN, "bos_id": -1}
    options |= {"hard_vocab_limit": False, "num_threads": 1, "minloglevel": ERRORS_ONLY, **ids}
    try:
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=model, **options)
    except RuntimeError as error:
        raise MinnlpError(f"no vocabulary can be learned from this text ({error}); give more text") from error
    return model.getvalue()
