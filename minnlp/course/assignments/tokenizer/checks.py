"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

import math
from typing import Any

from minnlp.course.checker.case import Case, check, demand
from minnlp.t5 import naive_tokenizer as naive
from minnlp.t5.naive_tokenizer import WORD_START, Vocabulary

LONG = 24  # letters; such a word has over 70,000 segmentations
MAX_LOOKUPS = 10 * LONG**2


class Rationed(Vocabulary):
    """A vocabulary that stops a search of every segmentation."""

    lookups = 0

    def get(self, *arguments: Any) -> Any:
        self.lookups += 1
        demand(
            self.lookups <= MAX_LOOKUPS, f"over {MAX_LOOKUPS:,} pieces were scored; use dynamic programming"
        )
        return super().get(*arguments)

    def __getitem__(self, piece: str) -> float:
        self.get(piece)
        return super().__getitem__(piece)


def vocabulary_for(case: Case, *words: str) -> Vocabulary:
    """Each letter but `?`, and about half of the longer stretches."""
    cuts = [(word, start, end) for word in words for end in range(len(word) + 1) for start in range(end)]
    stretches = sorted({word[start:end] for word, start, end in cuts} - {"?"})
    pieces = [piece for piece in stretches if len(piece) == 1 or case.random() < 0.5]
    return {piece: -round(len(piece) * case.uniform(1, 3), 2) for piece in pieces}


def problem(case: Case, unknown: bool = False) -> tuple[str, Vocabulary]:
    letters = case.choices("abcde", k=case.size(4))
    if unknown:
        letters[case.turn(0, -1, 1, 2)] = "?"
    word = "".join(letters)
    vocabulary = vocabulary_for(case, *word.split("?"))
    return (case.turn(word, word, word, word, word[0], "") if unknown else word), vocabulary


def long_problem(case: Case) -> tuple[str, Vocabulary]:
    """The word's probability is too small for a float; its log is not."""
    pieces = ["a", "b", "aa", "ab", "ba", "bb"]
    scores = {piece: round(case.real(-3, -1) - 40 * len(piece), 2) for piece in pieces}
    return "".join(case.choices("ab", k=LONG)), Rationed(scores)


def best_score(case: Case, word: str, vocabulary: Vocabulary) -> float:
    """Cuts may tie, so the score is compared, and not the pieces."""
    pieces = case.call(naive.best_segmentation, word, vocabulary)
    case.given(result="the log-probability of the pieces that are returned")
    demand(isinstance(pieces, list), f"the result should be a list, not a {type(pieces).__name__}")
    demand("".join(pieces) == word, "the pieces, joined in order, should spell the word")
    demand(
        all(piece in vocabulary or len(piece) == 1 for piece in pieces), "a piece is not in the vocabulary"
    )
    return math.fsum(vocabulary.get(piece, naive.UNKNOWN_SCORE) for piece in pieces)


def pieces_of(case: Case, space: str, margin: str = "") -> object:
    """No letter comes twice in a word, and the scores are not round, so no two cuts tie."""
    words = ["".join(case.sample("abC", case.randint(2, 3))) for _ in range(case.size(2))]
    pieces = vocabulary_for(case, *(WORD_START + word for word in words))
    vocabulary = {piece: score - case.random() / 100 for piece, score in pieces.items()}
    return case.call(naive.tokenize, margin + space.join(words) + margin, vocabulary)


@check("log_probability")
def sum_of_scores(case: Case) -> object:
    """The pieces' log-probabilities add up, and an unknown character has UNKNOWN_SCORE."""
    vocabulary = vocabulary_for(case, "abc")
    pieces = case.choices(list(vocabulary), k=case.size(2))
    return case.call(naive.log_probability, case.turn(pieces, pieces * 2, [*pieces, "?"], []), vocabulary)


@check("segmentations", weight=5)
def every_cut(case: Case) -> object:
    """Each way to cut the word into pieces is listed once, in any order. The result shows them sorted."""
    return sorted(case.call(naive.segmentations, *problem(case)))


@check("segmentations")
def cuts_of_odd_words(case: Case) -> object:
    """An unknown character is a piece, and the empty word has one segmentation, which has no pieces."""
    return sorted(case.call(naive.segmentations, *problem(case, unknown=True)))


@check("longest_first", weight=5)
def greedy(case: Case) -> object:
    """From left to right, the longest piece that fits is taken, even if a shorter stretch is no piece."""
    word, vocabulary = problem(case)
    if case.turn(False, True):
        vocabulary = {piece: score for piece, score in vocabulary.items() if piece != word[:2]} | {
            word[:3]: -9.0
        }
    return case.call(naive.longest_first, word, vocabulary)


@check("longest_first")
def greedy_on_odd_words(case: Case) -> object:
    """An unknown character is a piece, and the empty word has no pieces."""
    return case.call(naive.longest_first, *problem(case, unknown=True))


@check("best_segmentation", weight=2)
def likeliest_cut(case: Case) -> object:
    """No other segmentation has a higher log-probability. It need not have the fewest pieces."""
    return best_score(case, *problem(case))


@check("best_segmentation", weight=4)
def viterbi_on_a_long_word(case: Case) -> object:
    """A long word is cut without trying every segmentation."""
    return best_score(case, *long_problem(case))


@check("best_segmentation")
def best_cut_of_odd_words(case: Case) -> object:
    """An unknown character is a piece, and the empty word has no pieces."""
    return best_score(case, *problem(case, unknown=True))


@check("log_marginal", weight=4)
def sum_over_cuts(case: Case) -> object:
    """The result is the log of the sum of the probabilities of all segmentations."""
    return case.call(naive.log_marginal, *problem(case))


@check("log_marginal", weight=3)
def forward_on_a_long_word(case: Case) -> object:
    """A long word's sum is found without listing its segmentations, and does not underflow."""
    return case.call(naive.log_marginal, *long_problem(case))


@check("log_marginal")
def sum_for_odd_words(case: Case) -> object:
    """An unknown character is a piece, and the empty word has the log-probability 0."""
    return case.call(naive.log_marginal, *problem(case, unknown=True))


@check("tokenize", weight=3)
def word_by_word(case: Case) -> object:
    """Each word gets WORD_START in front, and is cut in its best way. The result is one flat list."""
    return pieces_of(case, " ")


@check("tokenize")
def any_white_space(case: Case) -> object:
    """Any run of white space parts two words, and white space at either end adds nothing."""
    return pieces_of(case, case.turn("  ", "\n", " \t"), margin=case.turn("", " "))
