"""Your tokenizer with t5-small's vocabulary.  python experiment.py FILE [FILE ...] [--words WORD ...]"""

import argparse
import math
from collections import Counter
from statistics import fmean

from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

from minnlp.course.checker.mistakes import report_mistakes_plainly
from minnlp.data.text import read_lines
from minnlp.errors import MinnlpError
from minnlp.t5 import naive_tokenizer as naive
from minnlp.t5.naive_tokenizer import WORD_START, Vocabulary

REPOSITORY = "google-t5/t5-small"
MAX_LETTERS = 100  # longer "words" are left out, as your cut takes time in the square of the length
MAX_LISTED = 20  # letters of a word whose segmentations are all listed
SPECIAL_PIECES = 3  # <pad>, </s> and <unk> come first


def read_tokenizer(path: str | None) -> SentencePieceProcessor:
    try:
        return SentencePieceProcessor(model_file=path or hf_hub_download(REPOSITORY, "spiece.model"))
    except (OSError, RuntimeError) as error:
        fix = f"save spiece.model from huggingface.co/{REPOSITORY}, and give its path with --vocabulary"
        raise MinnlpError(f"cannot load {path or 'the vocabulary'}; {fix}") from error


def show_word(word: str, vocabulary: Vocabulary) -> None:
    cuts, marginal = naive.segmentations(word, vocabulary), naive.log_marginal(word, vocabulary)
    cuts.sort(key=lambda pieces: -naive.log_probability(pieces, vocabulary))
    print(f"{word}: {len(cuts):,} segmentations; longest first gives", *naive.longest_first(word, vocabulary))
    for pieces in cuts[:3]:
        print(f"    {math.exp(naive.log_probability(pieces, vocabulary) - marginal):6.1%}", *pieces)


def show_file(path: str, vocabulary: Vocabulary, reference: SentencePieceProcessor) -> None:
    """sentencepiece normalises the text first, which turns `…` into `...`, for example."""
    text = " ".join(map(reference.normalize, read_lines(path))).replace(WORD_START, " ")
    counts = Counter(word for word in text.split() if len(word) <= MAX_LETTERS)
    if not counts:
        raise MinnlpError(f"{path}: has no words; give a plain text")
    rows = []
    for word in counts:
        best, greedy = naive.tokenize(word, vocabulary), naive.longest_first(WORD_START + word, vocabulary)
        has_unknown = any(piece not in vocabulary for piece in best)
        is_same = best == reference.encode(word, out_type=str)
        rows.append((len(best), len(greedy), best != greedy, has_unknown, is_same))
    pieces, greedy_pieces, differs, unknown, same = (
        fmean(column, list(counts.values())) for column in zip(*rows, strict=True)
    )
    print(f"\n{path}: {counts.total():,} words, {same:.3%} of them cut as by sentencepiece")
    print(f"    {pieces:.3f} pieces a word; {unknown:.2%} of the words have an unknown character")
    print(f"    longest first: {greedy_pieces:.3f} pieces a word, another cut for {differs:.1%} of the words")


if __name__ == "__main__":
    report_mistakes_plainly()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--words", nargs="+", default=["unrelatable", "tokenizers", "Tokenizers", "1234567"])
    parser.add_argument("--vocabulary", help="a T5's spiece.model; by default, t5-small's is downloaded")
    args = parser.parse_args()
    if max(map(len, args.words)) > MAX_LISTED:
        parser.error(f"a word has too many segmentations to list; give at most {MAX_LISTED} letters")
    reference = read_tokenizer(args.vocabulary)
    ids = range(SPECIAL_PIECES, len(reference))
    vocabulary = {reference.id_to_piece(id): reference.get_score(id) for id in ids}
    for word in args.words:
        show_word(WORD_START + word, vocabulary)
    for path in args.files:
        show_file(path, vocabulary, reference)
