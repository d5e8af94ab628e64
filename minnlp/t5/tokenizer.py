"""Text to ids and back, as AutoTokenizer does it.

sentencepiece supplies the vocabulary and normalises the text. Words are cut into pieces here,
because sentencepiece settles ties (`A666`, `!!!!!!`) differently from the reference.
"""

import math
import re
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from minnlp.errors import MinnlpError
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.tokenizer_files import TokenizerFiles

WORD_START = "▁"
UNKNOWN_PENALTY = 10.0
CACHED_WORDS = 400_000
# The reference's clean-up of decoded text. The second rule makes "a 'red' car" into "a'red' car".
CLEAN_UP = [(f" {mark}", mark) for mark in ".?!,"] + [(" ' ", "'")]
CLEAN_UP += [(f" {ending}", ending) for ending in ("n't", "'m", "'s", "'ve", "'re")]


class WordCache(dict[str, tuple[int, ...]]):
    """Unlike lru_cache, it records nothing on a hit. When it is full it starts again."""

    def __init__(self, cut: Callable[[str], tuple[int, ...]]) -> None:
        self.cut = cut

    def __missing__(self, word: str) -> tuple[int, ...]:
        if len(self) >= CACHED_WORDS:
            self.clear()
        ids = self[word] = self.cut(word)
        return ids


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        self.files = TokenizerFiles(folder)
        self._sentencepiece = self.files.sentencepiece
        ids = list(range(len(self._sentencepiece)))
        pieces: list[str] = self._sentencepiece.id_to_piece(ids)
        self._scores: list[float] = self._sentencepiece.get_score(ids)
        self._unknown_score = min(self._scores) - UNKNOWN_PENALTY

        self._controls = {pieces[id]: id for id in (PAD, END, UNKNOWN)} | self.files.control_tokens
        self._ids = dict(zip(pieces, ids, strict=True)) | self._controls
        self._beginnings = {piece[:end] for piece in self._ids for end in range(2, len(piece))}
        self._whole_tokens = self._controls | self.files.added_tokens
        self.pieces = dict(enumerate(pieces)) | {id: text for text, id in self._whole_tokens.items()}
        longest_first = sorted(self._whole_tokens, key=len, reverse=True)
        self._split_at_whole_tokens = re.compile(f"({'|'.join(map(re.escape, longest_first))})").split
        self._cached_cut = WordCache(lambda word: tuple(self._cut(word)[1])).__getitem__

    def __len__(self) -> int:
        return max(self.pieces) + 1

    def save(self, folder: Path) -> None:
        self.files.save(folder)

    def encode(self, text: str) -> list[int]:
        """Ids, with the end token. A typed `</s>` or `<extra_id_0>` becomes that control token."""
        ids: list[int] = []
        for index, stretch in enumerate(self._split_at_whole_tokens(text)):
            if index % 2:
                ids.append(self._whole_tokens[stretch])
            else:
                ids += chain.from_iterable(map(self._cached_cut, self._words(stretch)))
        return [*ids, END]

    def decode(self, ids: Iterable[int], keep_special: bool = False, clean_up: bool = False) -> str:
        """Text. Padding, the end token, unknowns and sentinels show only with keep_special."""
        pieces = [self.pieces.get(int(id), "") for id in ids]
        text = "".join(piece for piece in pieces if keep_special or piece not in self._controls)
        text = text.replace(WORD_START, " ").removeprefix(" ")
        for before, after in CLEAN_UP if clean_up else ():
            text = text.replace(before, after)
        return text

    def normalize(self, text: str) -> str:
        """The text as the vocabulary sees it, with a marker at the start of each word."""
        try:
            return self._sentencepiece.normalize(text.replace("\x85", " ").encode()).decode()
        except UnicodeEncodeError as error:
            raise MinnlpError(f"{text[:40]!a} is not valid Unicode; pass the text as UTF-8") from error

    def knows(self, character: str) -> bool:
        return UNKNOWN not in self.encode(character)

    def log_probability(self, word: str) -> float:
        """How likely the word is if its pieces are drawn independently: a rough test of spelling."""
        return sum(self._cut(part)[0] for part in self._words(word))

    def _words(self, text: str) -> list[str]:
        return self.normalize(text).replace(WORD_START, " ").split()

    def _cut(self, word: str) -> tuple[float, list[int]]:
        """Viterbi: the pieces with the highest total score. Of equal cuts, the first found stays."""
        word = WORD_START + word
        # best[i]: the score of the best cut of word[:i], where its last piece starts, and that piece
        best = [(0.0, 0, PAD)] + [(-math.inf, 0, PAD)] * len(word)
        for start in range(len(word)):
            for end in range(start + 1, len(word) + 1):
                if (id := self._ids.get(piece := word[start:end])) is not None:
                    score = self._scores[id] if id < len(self._scores) else 0.0
                elif end == start + 1:
                    id, score = UNKNOWN, self._unknown_score
                elif piece in self._beginnings:
                    continue
                else:
                    break
                if best[start][0] + score > best[end][0]:
                    best[end] = (best[start][0] + score, start, id)
        ids: list[int] = []
        end = len(word)
        while end:
            _, end, id = best[end]
            if id != UNKNOWN or ids[-1:] != [UNKNOWN]:  # a run of unknown characters is one token
                ids.append(id)
        return best[-1][0], ids[::-1]
