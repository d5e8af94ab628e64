"""Training pairs as ids in two flat arrays, with an account of every pair that was left out or changed."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from minnlp.errors import MinnlpError
from minnlp.finetuning.missing_letters import fold_pair
from minnlp.finetuning.recipes import Recipe
from minnlp.finetuning.vocabulary import tidy
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.prefixes import TextTask
from minnlp.t5.tokenizer import WORD_START, Tokenizer
from minnlp.training.fingerprint import digest
from minnlp.translation.alphabet import Alphabet
from minnlp.translation.spelling import standardise

MAX_PAIRS = 20_000_000
EXAMPLES_NAMED = 3
NO_PAIRS = "there is no pair to train on; give pairs that are neither empty nor too long"


class Corpus:
    def __init__(
        self, pairs: Iterable[tuple[str, str]], task: TextTask, tokenizer: Tokenizer, recipe: Recipe
    ) -> None:
        self.task, self.tokenizer, self.recipe = task, tokenizer, recipe
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, list[int]] = {}
        self._alphabet = Alphabet(tokenizer)
        ids, ends, self.read = array("i"), array("q", [0]), 0
        for self.read, (source, target) in enumerate(pairs, start=1):
            for side in self._encode(source, target):
                ids.extend(side)
                ends.append(len(ids))
        self._ids, self._ends = np.asarray(ids), np.asarray(ends)

    def __len__(self) -> int:
        return len(self._ends) // 2

    def __getitem__(self, index: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        start, middle, end = self._ends[2 * index : 2 * index + 3]
        return self._ids[start:middle], self._ids[middle:end]

    def digest(self) -> str:
        return f"{len(self):,} pairs, sha256 {digest([self._ids.data])}"

    def report(self) -> Iterator[str]:
        for what, count in self.counts.items():
            numbers = ", ".join(map(str, self._examples[what])) + ", ..." * (count > EXAMPLES_NAMED)
            yield f"{count:,} of {self.read:,} pairs {what} (pair {numbers})"

    def _note(self, what: str) -> None:
        self.counts[what] += 1
        if self.counts[what] <= EXAMPLES_NAMED:
            self._examples.setdefault(what, []).append(self.read)

    def _encode(self, source: str, target: str) -> list[list[int]]:
        """The ids of the two sides, or nothing if the pair is left out."""
        recipe, is_folded = self.recipe, False
        if not is_filled((source, target)):
            return self._leave_out("have an empty side, and are left out")
        if recipe.keep_vocabulary and self.task.target:
            source, target, is_folded = fold_pair(source, target, self.task, self._alphabet)
        source_ids, target_ids = map(self.tokenizer.encode, (self.task.prefix + source, target))

        if not recipe.keep_vocabulary and (WORD_START in target or {PAD, END} & set(target_ids[:-1])):
            return self._leave_out(f"have </s>, <pad> or {WORD_START} in their target, and are left out")
        if len(source_ids) > recipe.max_source_tokens and not recipe.truncate:
            options = "--max-source-tokens" if self.task.target else "--max-source-tokens and --truncate"
            return self._leave_out(
                f"have a source of over {recipe.max_source_tokens:,} tokens, and are left out; see {options}"
            )
        if len(target_ids) > (limit := recipe.max_target_tokens):
            return self._leave_out(
                f"have a target of over {limit:,} tokens, and are left out; see --max-target-tokens"
            )

        if len(source_ids) > recipe.max_source_tokens:
            self._note(f"have a source that is cut short at {recipe.max_source_tokens:,} tokens")
        if is_folded:
            self._note("have letters that the vocabulary lacks, read as the nearest that it has")
        if recipe.keep_vocabulary and (UNKNOWN in source_ids or UNKNOWN in target_ids):
            self._note("have characters that the vocabulary lacks, read as the unknown token")
        return [truncated(source_ids, recipe.max_source_tokens), target_ids]

    def _leave_out(self, why: str) -> list[list[int]]:
        self._note(why)
        return []


def truncated(ids: list[int], most: int) -> list[int]:
    return ids if len(ids) <= most else [*ids[: most - 1], END]


def is_filled(pair: tuple[str, str]) -> bool:
    return all(map(str.strip, pair))


def standardised(pair: tuple[str, str], task: TextTask) -> tuple[str, str]:
    """A pair as it is learned. Older guides to T5 have users end each target in " </s>" themselves."""
    source, target = map(tidy, pair)
    return standardise(source, task.source), standardise(target.removesuffix(" </s>"), task.target)


def checked_pairs(pairs: Iterable[object]) -> Iterator[tuple[str, str]]:
    for number, pair in enumerate(pairs, start=1):
        if number > MAX_PAIRS:
            raise MinnlpError(f"more than {MAX_PAIRS:,} pairs; train on a part of them")
        match pair:
            case (str(source), str(target)):
                yield source, target
            case _:
                raise MinnlpError(
                    f"pair {number}: expected two strings, a source and a target, not {pair!r:.60}"
                )
