"""Training pairs as ids in two flat arrays, with an account of every pair that was left out or changed."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from minnlp.errors import MinnlpError
from minnlp.finetuning.missing_letters import replace_missing_letters
from minnlp.t5.config import UNKNOWN
from minnlp.t5.prefixes import TextTask
from minnlp.training.fingerprint import digest
from minnlp.translation.alphabet import GAP, Alphabet
from minnlp.translation.spelling import MISSING_LETTERS, standardise

MAX_PAIRS = 20_000_000
EXAMPLES_NAMED = 3


class Corpus:
    def __init__(
        self, pairs: Iterable[tuple[str, str]], task: TextTask, alphabet: Alphabet, longest: tuple[int, int]
    ) -> None:
        self.task, self.alphabet, self.longest = task, alphabet, longest
        self.counts: Counter[str] = Counter()
        self._examples: dict[str, list[int]] = {}
        # Translation restores these letters from the unknown token, so the model should go on writing that.
        self._restorable = re.compile(f"[{GAP}{MISSING_LETTERS.get(task.target or '', '')}]")
        ids, ends, self.read = array("i"), array("q", [0]), 0
        for self.read, pair in enumerate(pairs, start=1):
            if self.read > MAX_PAIRS:
                raise MinnlpError(f"more than {MAX_PAIRS:,} pairs; train on a part of them")
            for side in self._encode(*checked(pair, self.read)):
                ids.extend(side)
                ends.append(len(ids))
        self._ids, self._ends = np.asarray(ids), np.asarray(ends)
        self.lengths = np.diff(self._ends).reshape(-1, 2)

    def __len__(self) -> int:
        return len(self.lengths)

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
        if not (source.strip() and target.strip()):
            self._note("have an empty side, and are left out")
            return []
        folded = False
        if self.task.target:
            source, source_folded = replace_missing_letters(
                standardise(source, self.task.source), self.alphabet
            )
            target, target_folded = replace_missing_letters(
                self._restorable.sub(GAP, standardise(target, self.task.target)), self.alphabet
            )
            folded = source_folded or target_folded
        sides = [self.alphabet.tokenizer.encode(text) for text in (self.task.prefix + source, target)]
        for name, ids, limit in zip(("source", "target"), sides, self.longest, strict=True):
            if len(ids) > limit:
                self._note(
                    f"have a {name} of over {limit:,} tokens, and are left out; see --max-{name}-tokens"
                )
                return []
        if folded:
            self._note("have letters that the vocabulary lacks, read as the nearest that it has")
        if UNKNOWN in sides[0] or UNKNOWN in sides[1]:
            self._note("have characters that the vocabulary lacks, read as the unknown token")
        return sides


def checked(pair: object, number: int) -> tuple[str, str]:
    match pair:
        case (str(source), str(target)):
            return source, target
    raise MinnlpError(f"pair {number}: expected two strings, a source and a target, not {pair!r:.60}")
