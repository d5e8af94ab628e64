"""Rules that lower or forbid next tokens, given what each row has produced so far."""

from collections.abc import Sequence

import torch
from torch import Tensor

from minnlp.decoding.settings import Settings


def constrain(scores: Tensor, histories: Sequence[tuple[int, ...]], settings: Settings, end: int) -> Tensor:
    """Change scores [rows, vocabulary] in place. Each history begins with the start token."""
    if settings.repetition_penalty != 1:
        seen = cells([set(history) for history in histories])
        old, penalty = scores[seen], settings.repetition_penalty
        scores[seen] = torch.where(old < 0, old * penalty, old / penalty)
    if settings.no_repeat_ngram:
        repeats = [repeating_tokens(history, settings.no_repeat_ngram) for history in histories]
        scores[cells(repeats)] = -torch.inf
    if settings.min_new_tokens:
        too_short = [
            row for row, history in enumerate(histories) if len(history) - 1 < settings.min_new_tokens
        ]
        for token in settings.end_ids or [end]:
            scores[too_short, token] = -torch.inf
    return scores


def repeating_tokens(history: tuple[int, ...], n: int) -> set[int]:
    """The tokens that would complete an n-gram which the history already holds."""
    tail = history[len(history) - (n - 1) :]
    return {history[end] for end in range(n - 1, len(history)) if history[end - (n - 1) : end] == tail}


def cells(tokens_by_row: Sequence[set[int]]) -> tuple[list[int], list[int]]:
    """An index of `scores` that picks these tokens in each row."""
    rows = [row for row, tokens in enumerate(tokens_by_row) for _ in tokens]
    return rows, [token for tokens in tokens_by_row for token in tokens]
