"""Tokens as an audience reads them: `▁Früh`, `stück` become `Früh`, `·stück`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from minnlp.t5.tokenizer import WORD_START

if TYPE_CHECKING:
    from minnlp.api import Pipeline
START_LABEL = "<start>"  # its id is the padding's, whose name would only confuse
JOINED = "·"
SPACE = "␣"


@dataclass(frozen=True)
class Labeller:
    t5: "Pipeline"

    def __call__(self, id: int) -> str:
        piece = self.piece(id)
        if piece.startswith(WORD_START):
            return piece.removeprefix(WORD_START) or SPACE
        return JOINED + piece if piece[0].isalnum() else piece

    def piece(self, id: int) -> str:
        return self.t5.pieces([id])[0]

    def each(self, ids: Iterable[int]) -> list[str]:
        return [self(id) for id in ids]
