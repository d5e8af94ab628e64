"""Text to ids and back, as transformers' AutoTokenizer does it.

Encoding has four steps: find the added tokens, such as `<extra_id_0>`; normalise the text between them;
split it into words; and cut each word into the likeliest pieces of the vocabulary (a unigram model).
sentencepiece only normalises, because it settles ties (`A666`, `!!!!!!`) differently from transformers.

T5's own tokenizer turns all white space into single spaces. One that was grown for code keeps it as it is.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from minnlp.errors import MinnlpError
from minnlp.t5.config import END, PAD, UNKNOWN
from minnlp.t5.tokenizer_files import SPACED_WORD, AddedToken, TokenizerFiles
from minnlp.t5.tokenizer_files import WORD_START as WORD_START

UNKNOWN_PENALTY = 10.0
CACHED_WORDS = 400_000
# Unicode's White_Space. Python's own idea of it also takes in four control characters.
SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
WORD = re.compile(f"[^{SPACES}][^{SPACES}{WORD_START}]*")  # a marker in the text also starts a word
# transformers' clean-up of decoded text. The second rule makes "a 'red' car" into "a'red' car".
CLEAN_UP = [(f" {mark}", mark) for mark in ".?!,"] + [(" ' ", "'")]
CLEAN_UP += [(f" {ending}", ending) for ending in ("n't", "'m", "'s", "'ve", "'re")]


class Tokenizer:
    """T5's tokenizer. `t5.tokenizer` is one.

    Attributes:
        pieces: The spelling of each id. `▁` marks the start of a word.
    """

    def __init__(self, folder: str | Path) -> None:
        self._build(TokenizerFiles(Path(folder)))

    def _build(self, files: TokenizerFiles) -> None:
        self.files = files
        self.pieces = {id: piece for id, (piece, _) in enumerate(files.vocabulary)}
        self._ids = {piece: id for id, piece in self.pieces.items()}
        self._scores = [score for _, score in files.vocabulary]
        self._unknown_score = min(self._scores) - UNKNOWN_PENALTY
        self._beginnings = {piece[:end] for piece in self._ids for end in range(2, len(piece))}
        self._cached_cut = WordCache(lambda word: tuple(self.cut(marked(word))[1])).__getitem__
        self._split = split_keeping_spaces if files.keeps_spaces else WORD.findall
        self._normalizer = files.normalizer()

        added = {
            id: token._replace(content=self.rewrite(token.content)) if token.normalized else token
            for id, token in files.added_tokens.items()
        }
        self.pieces |= {id: token.content for id, token in added.items()}
        self._special = {token.content for token in files.added_tokens.values() if token.special}
        sought = {
            id: each for id, each in added.items() if not (each.special and files.splits_special_tokens)
        }
        self._as_written = TokenFinder({id: each for id, each in sought.items() if not each.normalized})
        self._once_normalized = TokenFinder({id: each for id, each in sought.items() if each.normalized})

    # A pickle or a copy holds only what was read from the files. The tables are built again from that.
    def __getstate__(self) -> TokenizerFiles:
        return self.files

    def __setstate__(self, files: TokenizerFiles) -> None:
        self._build(files)

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, text: str) -> list[int]:
        """A text's ids, with the end token. A typed `</s>` or `<extra_id_0>` becomes that special token."""
        ids: list[int] = []
        for stretch, token_after_stretch in self._as_written.split(text):
            for part, token_after_part in self._once_normalized.split(self.rewrite(stretch)):
                ids += chain.from_iterable(map(self._cached_cut, self._split(part)))
                ids += token_after_part
            ids += token_after_stretch
        return [*ids, END]

    def decode(self, ids: Iterable[int], keep_special: bool = False, clean_up: bool = False) -> str:
        """The text of some ids.

        Args:
            ids: A list or a tensor.
            keep_special: Also show padding, the end token, `<unk>` and the sentinels.
            clean_up: Remove spaces round punctuation as transformers can, even from `a 'red' car`.
        """
        pieces = [self.pieces[id] for id in map(int, ids) if id in self.pieces]
        first, *others = [piece for piece in pieces if keep_special or piece not in self._special] or [""]
        first = first.removeprefix(WORD_START) if self.files.keeps_spaces else first.replace(WORD_START, "")
        text = (first + "".join(others)).replace(WORD_START, " ")
        for before, after in CLEAN_UP if clean_up else ():
            text = text.replace(before, after)
        return text

    def save(self, folder: str | Path) -> None:
        """Write the files that this tokenizer was read from."""
        self.files.save(Path(folder))

    def normalize(self, text: str) -> str:
        """The text as the vocabulary sees it, with a marker at the start of each word."""
        return "".join(map(marked, self._split(self.rewrite(text))))

    def words(self, text: str) -> Iterator[str]:
        """The marked words that `encode` cuts into pieces. Added tokens are not among them."""
        for stretch, _ in self._as_written.split(text):
            for part, _ in self._once_normalized.split(self.rewrite(stretch)):
                yield from map(marked, self._split(part))

    def knows(self, character: str) -> bool:
        """False if the character would become `<unk>`."""
        return UNKNOWN not in self.encode(character)

    def log_probability(self, word: str) -> float:
        """How likely the word is if its pieces are drawn independently: a rough test of spelling."""
        return sum(self.cut(marked(part))[0] for part in self._split(self.rewrite(word)))

    def rewrite(self, text: str) -> str:
        """The text with its characters normalised, so that `…` is `...` for T5's own vocabulary."""
        try:
            return self._normalizer.normalize(text.encode()).decode()
        except UnicodeEncodeError as error:
            raise MinnlpError(f"{text[:40]!a} is not valid Unicode; pass the text as UTF-8") from error

    def cut(self, word: str) -> tuple[float, list[int]]:
        """Viterbi: a marked word's highest total score, and its pieces. Of equal cuts, the first stays."""
        # best[i]: the score of the best cut of word[:i], where its last piece starts, and that piece
        best = [(0.0, 0, PAD)] + [(-math.inf, 0, PAD)] * len(word)
        for start in range(len(word)):
            for end in range(start + 1, len(word) + 1):
                if (id := self._ids.get(piece := word[start:end])) is not None:
                    score = self._scores[id]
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


class TokenFinder:
    """Finds added tokens in a text: the leftmost first, and of those the longest."""

    def __init__(self, tokens: dict[int, AddedToken]) -> None:
        self._tokens = {token.content: (id, token) for id, token in tokens.items() if token.content}
        longest_first = sorted(self._tokens, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def split(self, text: str) -> Iterator[tuple[str, list[int]]]:
        """Each stretch of ordinary text, with the id of the token that follows it. The last has none."""
        done = 0
        for match in self._pattern.finditer(text) if self._tokens else ():
            (id, token), (start, end) = self._tokens[match[0]], match.span()
            neighbours = text[max(0, start - 1) : start] + text[end : end + 1]
            if token.single_word and any(map(is_word_character, neighbours)):
                continue
            if token.lstrip and end <= done:  # it is white space that the last token took
                continue
            yield text[done:start].rstrip(SPACES) if token.lstrip else text[done:start], [id]
            done = end
            while token.rstrip and done < len(text) and text[done] in SPACES:
                done += 1
        yield text[done:], []


class WordCache(dict[str, tuple[int, ...]]):
    """Unlike lru_cache, it records nothing on a hit. When it is full it starts again."""

    def __init__(self, cut: Callable[[str], tuple[int, ...]]) -> None:
        self.cut = cut

    def __missing__(self, word: str) -> tuple[int, ...]:
        if len(self) >= CACHED_WORDS:
            self.clear()
        ids = self[word] = self.cut(word)
        return ids


def is_word_character(character: str) -> bool:
    """A letter, an accent, a digit or an underscore."""
    return unicodedata.category(character).startswith(("L", "M", "Nd", "Nl", "Pc"))


def split_keeping_spaces(text: str) -> list[str]:
    """Each word with all the spaces before it. A line break or a tab is a character like any other."""
    return SPACED_WORD.findall(WORD_START + text.replace(" ", WORD_START)) if text else []


def marked(word: str) -> str:
    return WORD_START + word.removeprefix(WORD_START)


def without_unfinished_ending(text: str) -> str:
    """The text without an ending such as ` n'`, from which later tokens may still remove a space."""
    return re.sub(r" [ 'nvr]*\Z", "", text)
