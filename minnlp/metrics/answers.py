"""Scores for summaries and for answers to questions: ROUGE and exact match, from 0 to 100."""

from collections.abc import Sequence
from statistics import fmean

import regex
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer, Tokenizer

ROUGES = ("rouge1", "rouge2", "rougeL")
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # here each character counts as a word
WORD = regex.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})[\p{{L}}\p{{M}}\p{{N}}])+")


class AnyScript(Tokenizer):
    """rouge-score's own tokenizer drops every letter outside a to z, so a Greek summary would score 0."""

    def __init__(self) -> None:
        self.english = DefaultTokenizer(use_stemmer=True)

    def tokenize(self, text: str) -> list[str]:
        words = WORD.findall(text.lower())
        return [
            stem for word in words for stem in (self.english.tokenize(word) if word.isascii() else [word])
        ]


def rouge(outputs: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """The mean F1 of shared words, of shared pairs of words, and of the longest common subsequence."""
    scorer = RougeScorer(ROUGES, tokenizer=AnyScript())
    scores = [scorer.score(reference, output) for output, reference in zip(outputs, references, strict=True)]
    return {name: 100 * fmean(score[name].fmeasure for score in scores) for name in ROUGES}


def exact_match(outputs: Sequence[str], references: Sequence[str]) -> float:
    """The share of outputs that equal their reference, apart from white space at the ends."""
    pairs = zip(outputs, references, strict=True)
    return 100 * fmean(output.strip() == reference.strip() for output, reference in pairs)
