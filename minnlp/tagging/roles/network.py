"""The sentence is read once, which finds its predicates. For each of them, further layers read it again."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from minnlp.tagging.batches import PaddedBatch
from minnlp.tagging.features import look_up
from minnlp.tagging.lexicon import Lexicon
from minnlp.tagging.network import Encoder, SentenceEncoder
from minnlp.tagging.roles.settings import RoleSettings

MAX_DISTANCE = 60  # words on each side of a predicate that can have a role; it keeps long sentences linear
CLIPPED_DISTANCE = 12  # greater distances are not told apart


class Contexts(NamedTuple):
    """The words around some predicates, as places in a batch of sentences laid end to end."""

    rows: PaddedBatch
    predicates: Tensor  # [predicates], their own places

    @classmethod
    def around(cls, predicates: Sequence[Sequence[int]], sentences: PaddedBatch) -> "Contexts":
        """Each predicate is its sentence's row in the batch, and its index in that sentence."""
        sentence, index = torch.tensor(predicates).T
        places = sentence * sentences.indices.shape[1] + index
        before = index.clamp_max(MAX_DISTANCE)
        after = (sentences.lengths[sentence] - 1 - index).clamp_max(MAX_DISTANCE)
        return cls(PaddedBatch.of(places - before, before + 1 + after), places)

    @property
    def distances(self) -> Tensor:
        """From the predicate to each word: [predicates, length]"""
        return self.rows.indices - self.predicates[:, None]


class RoleNetwork(nn.Module):
    def __init__(self, lexicon: Lexicon, roles: int, settings: RoleSettings) -> None:
        super().__init__()
        self.reader = SentenceEncoder(lexicon, settings)
        width = self.reader.encoder.width
        self.is_predicate = nn.Linear(width, 2)
        self.distances = nn.Parameter(0.3 * torch.randn(2 * CLIPPED_DISTANCE + 1, width))
        # T5's state for a predicate says much about its roles, so every word is shown that state.
        self.predicate = nn.Linear(width, width) if settings.t5 else None
        self.encoder = Encoder(width, settings.role_encoder, settings.role_hidden, settings)
        self.roles = nn.Linear(self.encoder.width, roles)

    def forward(self, states: Tensor, contexts: Contexts) -> Tensor:
        """The sentences' states [sentences, length, width] → [predicates, length, encoder.width]"""
        states = states.flatten(0, 1).float()
        words = look_up(states, contexts.rows.indices)
        if self.predicate:
            words = words + self.predicate(look_up(states, contexts.predicates))[:, None]
        clipped = contexts.distances.clamp(-CLIPPED_DISTANCE, CLIPPED_DISTANCE)
        distances = look_up(self.distances, clipped + CLIPPED_DISTANCE)
        return self.encoder(words + distances, contexts.rows.lengths)
