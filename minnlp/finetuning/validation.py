"""Scores a model's outputs for held-out pairs.

The targets stay raw text: scoring against decoded ids would forgive every character that the model lacks.
"""

import warnings
from collections.abc import Iterable
from statistics import median
from typing import Any

from minnlp.api import Pipeline, from_model
from minnlp.decoding.settings import MAX_TOKENS
from minnlp.errors import MinnlpError, MinnlpWarning
from minnlp.finetuning.corpus import checked_pairs, is_filled, truncated
from minnlp.finetuning.recipes import Recipe
from minnlp.finetuning.vocabulary import tidy
from minnlp.metrics import bleu, chrf
from minnlp.t5.folder import ModelFolder
from minnlp.t5.generation_config import HONOURED, GenerationConfig
from minnlp.t5.model import T5
from minnlp.t5.prefixes import TextTask
from minnlp.training.fingerprint import digest
from minnlp.translation.jobs import choose_job
from minnlp.translation.lines import Line
from minnlp.translation.translator import Translator

CACHED_TOKENS = 3750  # few, because the optimiser holds most of the memory
SHORT_ANSWER = 5  # words


class Validation:
    def __init__(
        self, pairs: Iterable[tuple[str, str]], folder: ModelFolder, task: TextTask, recipe: Recipe
    ) -> None:
        self.tokenizer, self.task = folder.tokenizer, task
        self.cut_at = recipe.max_source_tokens if recipe.truncate else None
        self.pairs = self._usable(pairs)
        self.references = [tidy(target) for _, target in self.pairs]
        self.wanted = recipe.metric or usual_metric(task, self.references)
        is_too_short = (
            self.wanted == "bleu" and self.pairs and not bleu(self.references, self.references).score
        )
        self.metric = "chrf" if is_too_short else self.wanted  # BLEU needs four words in a row
        self.generation_config = (
            without_sampling(folder.generation_config) if self.pairs else GenerationConfig()
        )

    def scores(self, model: T5) -> dict[str, float]:
        t5 = from_model(model, self.tokenizer, self.task, cached_tokens=CACHED_TOKENS)
        t5.generation_config = self.generation_config
        outputs = self._translations(t5) if self.task.target else self._answers(t5)
        scores = {"bleu": bleu(outputs, self.references).score, "chrf": chrf(outputs, self.references).score}
        if self.task.target and self.metric in scores:
            return scores
        from minnlp.metrics.answers import exact_match, rouge  # slow to import, and translation needs neither

        return (
            scores | rouge(outputs, self.references) | {"exact_match": exact_match(outputs, self.references)}
        )

    def fingerprint(self) -> dict[str, Any]:
        return {
            "validation_data": f"{len(self.pairs):,} pairs, sha256 {digest([ascii(self.pairs).encode()])}",
            "metric": None if self.wanted == "bleu" else self.wanted,
            "truncate": self.cut_at,
        }

    def _translations(self, t5: Pipeline) -> list[str]:
        job = choose_job(t5, format="lines")
        if isinstance(job, Translator):  # a sentence left in its source language would score for a bad model
            job.checks = False
        lines = [Line(number, source) for number, (source, _) in enumerate(self.pairs, start=1)]
        return [answer.text for answer in job(lines)]

    def _answers(self, t5: Pipeline) -> list[str]:
        sources = [self._encode(source) for source, _ in self.pairs]
        return [output.text for output in t5.complete(sources, t5.settings(scores=False))]

    def _encode(self, source: str) -> list[int]:
        ids = self.tokenizer.encode(self.task.prefix + source)
        return truncated(ids, self.cut_at) if self.cut_at else ids

    def _usable(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        given = list(checked_pairs(pairs))
        usable = [pair for pair in given if is_filled(pair) and len(self._encode(pair[0])) <= MAX_TOKENS]
        if given and not usable:
            raise MinnlpError("every validation pair is empty or too long; give others, or none")
        if left_out := len(given) - len(usable):
            message = (
                f"{left_out:,} of {len(given):,} validation pairs are empty or too long, and are left out"
            )
            warnings.warn(message, MinnlpWarning, stacklevel=5)
        return usable


def usual_metric(task: TextTask, references: list[str]) -> str:
    if task.target or not references:
        return "bleu"
    is_short = median(len(reference.split()) for reference in references) <= SHORT_ANSWER
    return "exact_match" if is_short and not task.is_summary else "rougeL"


def without_sampling(stored: GenerationConfig) -> GenerationConfig:
    """Decode as the saved model will, as far as minnlp can, but never sample: scores must be comparable."""
    config = GenerationConfig({key: stored[key] for key in HONOURED if key in stored}, do_sample=False)
    config.path = stored.path
    config.settings({})  # a bad value fails now, and not after an epoch
    return config
