"""Each head as two matrices: where it looks, and what it copies (Elhage et al., 2021)."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.fast.precision import without_autocast
from minnlp.internals.names import all_names, select

if TYPE_CHECKING:
    from minnlp.api import Pipeline


@without_autocast()
def qk_matrix(t5: "Pipeline", attention: str, head: int | None = None) -> Tensor:
    """[d_model, d_model], such that the head's score is `query_input @ QK @ key_input`, plus the bias.

    `attention` is a name such as `"decoder.4.cross_attention"`. Its inputs are its `normed` values, except
    that the keys of cross-attention read `encoder.normed`. Without a `head`, the heads are a first axis.
    """
    return weights_of(t5, attention, "query", head) @ weights_of(t5, attention, "key", head).mT


@without_autocast()
def ov_matrix(t5: "Pipeline", attention: str, head: int | None = None) -> Tensor:
    """[d_model, d_model], such that the head writes `key_input @ OV` if it attends to that token alone.

    The arguments are those of `qk_matrix`.
    """
    return weights_of(t5, attention, "value", head) @ weights_of(t5, attention, "output", head).mT


@torch.no_grad()
def weights_of(t5: "Pipeline", attention: str, projection: str, head: int | None) -> Tensor:
    """[heads, d_model, d_head], or one head's. The projection is run, so that an adapter on it counts."""
    model, config = t5.read_only_model, t5.read_only_model.config
    attentions = [name.removesuffix(".mixed") for name in select("*.mixed", all_names(config))]
    name, *others = select(attention, attentions)
    require({f"{attention!r} matches several attentions; name one": not others})
    last = config.heads - 1
    require({f"head={head} is out of range; heads count from 0 to {last}": head in (None, *range(last + 1))})
    module = model.get_submodule(f"{name.replace('.', '.layers.', 1)}.{projection}")
    width = config.heads * config.d_head if projection == "output" else config.d_model
    matrix = module(torch.eye(width).to(model.embedding.weight))
    by_head = (
        (matrix.T if projection == "output" else matrix).unflatten(1, (config.heads, -1)).transpose(0, 1)
    )
    return (by_head if head is None else by_head[head]).cpu()
