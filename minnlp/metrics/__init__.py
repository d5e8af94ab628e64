"""Scores for translations and for labels. Nothing here imports torch."""

from minnlp.metrics.bleu_score import Bleu, BleuResult, bleu, sentence_bleu
from minnlp.metrics.bootstrap import Comparison, paired_bootstrap
from minnlp.metrics.chrf_score import Chrf, ChrfResult, chrf

__all__ = [
    "Bleu",
    "BleuResult",
    "Chrf",
    "ChrfResult",
    "Comparison",
    "bleu",
    "chrf",
    "paired_bootstrap",
    "sentence_bleu",
]
