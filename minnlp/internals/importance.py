"""Which attention heads a whole corpus depends on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from minnlp.errors import require
from minnlp.internals.columns import columns_of
from minnlp.internals.edits import Edit, checked
from minnlp.internals.grid import Grid
from minnlp.internals.sweeps import EVERY_HEAD, sweep
from minnlp.metrics import bleu
from minnlp.t5.prompts import Prompt

if TYPE_CHECKING:
    from minnlp.api import Pipeline


def head_importance(
    t5: "Pipeline",
    prompts: Iterable[Prompt],
    references: Sequence[str],
    by: str = "loss",
    edit: Edit = EVERY_HEAD,
    **settings: Any,
) -> Grid:
    """How much worse a corpus gets without each head: the rise in loss per token, or the fall in BLEU."""
    require({"give a list of prompts, and a list of references": not isinstance(prompts, str)})
    prompts, config = list(prompts), t5.read_only_model.config
    targets = t5.encode_targets(references, len(prompts))
    rules = {
        f"by is 'loss' or 'bleu', not {by!r}": by in ("loss", "bleu"),
        "give at least one prompt": bool(prompts),
        "the loss takes no decoding settings": by == "bleu" or not settings,
    }
    require(rules)
    if by == "loss":
        grid = sweep(t5, prompts, targets, edit)
        rise = -grid.values * len(prompts) / sum(map(len, targets))
        return Grid(rise, grid.rows, grid.columns, "rise in loss per token")

    def score(*edits: Edit) -> float:
        with t5.edit(*edits):
            return bleu([output.text for output in t5.generate(prompts, **settings)], references).score

    names, columns = checked(edit).select(config), columns_of(edit, "heads", config, []).labels
    scores = [
        [score(replace(edit, names=[name], where={**edit.where, "heads": [int(head)]})) for head in columns]
        for name in names
    ]
    return Grid(score() - torch.tensor(scores), names, columns, "fall in BLEU")
