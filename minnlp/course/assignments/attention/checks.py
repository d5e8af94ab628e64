"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from minnlp.course.checker.case import Case, check
from minnlp.course.checker.tensors import differentiable, fix_dropout, ids, randomised, tensor, tracked
from minnlp.course.checker.tiny_t5 import TINY, padded_sources, tiny_t5
from minnlp.decoding import naive
from minnlp.t5 import model
from minnlp.t5.config import START

HEADS, D_MODEL, D_HEAD = TINY.heads, TINY.d_model, TINY.d_head
SUBLAYERS = ["self_attention.key.weight", "self_attention.output.weight", "feed_forward.down.weight"]


def memory(case: Case, batch: int, length: int) -> model.KeysValues:
    return model.KeysValues(
        tensor(case, batch, HEADS, length, D_HEAD), tensor(case, batch, HEADS, length, D_HEAD)
    )


class StubCache:
    """Holds one earlier token, and lays the new ones after it."""

    def __init__(self, case: Case) -> None:
        self.keys, self.values = memory(case, 1, 1)

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        return torch.cat([self.keys, keys], 2), torch.cat([self.values, values], 2)


def is_float_tensor(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def forward(case: Case, module: nn.Module, weights: list[str], **inputs: Any) -> Tensor:
    """The module's result. A gradient must reach these weights, and each input tensor."""
    followed = {name: tracked(value) for name, value in inputs.items() if is_float_tensor(value)}
    result = case.call_pure(module.forward, *(inputs | followed).values())
    return differentiable(result, followed | {name: module.get_parameter(name) for name in weights})


def position_bias(case: Case, causal: bool) -> model.PositionBias:
    config = replace(TINY, buckets=case.turn(8, 8, 8, 12), max_distance=case.choice([7, 11, 13]))
    case.given(causal=causal, buckets=config.buckets, max_distance=config.max_distance)
    return randomised(case, model.PositionBias(config, causal))


def buckets_of(case: Case, causal: bool) -> object:
    offsets = torch.tensor([[*case.integers(2, -14, -2), -1], [0, 1, case.randint(2, 14)]])
    return case.call_pure(position_bias(case, causal).bucket, offsets)


def bias_of(case: Case, causal: bool) -> object:
    module, length = position_bias(case, causal), case.size(2)
    case.given(table=module.table.weight)
    positions = case.turn(None, None, torch.tensor([[length - 1]]), torch.tensor([[1], [0]]))
    return forward(case, module, ["table.weight"], length=length, query_positions=positions)


def attend(case: Case, module: model.DotProduct) -> object:
    batch, heads, queries, keys = case.turn((1, 1, 2, 3), (1, 1, 2, 2), (2, 2, 2, 3))
    lengths = {"queries": queries, "keys": keys, "values": keys}
    inputs = {name: tensor(case, batch, heads, length, 2) for name, length in lengths.items()}
    return forward(case, module, [], **inputs, bias=tensor(case, 1, heads, queries, keys))


def decoder_layer(case: Case, cache: StubCache | None, with_dropout: bool) -> object:
    layer, length = randomised(case, model.DecoderLayer(TINY)), case.turn(2, 1, 3)
    if with_dropout:
        fix_dropout(case, layer)
    bias = tensor(case, 1, HEADS, length, length + (1 if cache else 0))
    source = {"source": memory(case, 1, 2), "source_bias": tensor(case, 1, 1, 1, 2)}
    x, weights = tensor(case, 1, length, D_MODEL), [*SUBLAYERS, "cross_attention.output.weight"]
    return forward(case, layer, weights, x=x, bias=bias, **source, cache=cache)


def end_of(case: Case) -> int:
    """Ordinary tokens run from 2 to 9."""
    return case.turn(1, 10, 11, 10, 1)


def scripted_greedy(case: Case, script: list[int], limit: int) -> object:
    """The model is a stub that follows its script, if it is given the source and all tokens so far."""
    source, start = ids(case, 2, 9, 3), case.turn(START, START, 3)
    endless = script + [5] * limit  # for a loop that runs on too long

    def model(source_ids: Tensor, decoder_ids: Tensor) -> Tensor:
        so_far = [start, *endless][: decoder_ids.shape[-1]]
        if source_ids.tolist() != [source.tolist()] or decoder_ids.tolist() != [so_far]:
            raise ValueError(
                "the model takes the source [1, source], and the start token with all output [1, target]"
            )
        return torch.eye(12)[None, endless[: len(so_far)]]

    case.given(model=f"predicts {script} in turn", source=source, start=start, end=end_of(case), limit=limit)
    return naive.naive_greedy(model, source, start, end_of(case), limit)


@check("RMSNorm.scale")
def rescales(case: Case) -> object:
    """Each vector gets one number: 1 / sqrt(mean square + epsilon)."""
    norm = model.RMSNorm(replace(TINY, norm_epsilon=case.turn(1e-6, 1e-6, 0.5)))
    case.given(epsilon=norm.epsilon)
    x = tracked(tensor(case, 1, case.size(1), D_MODEL))
    return differentiable(case.call_pure(norm.scale, x), {"x": x})


@check("distance_bucket", weight=3)
def near_and_middling(case: Case) -> object:
    """Near distances are their own buckets, and the next ones share buckets that widen."""
    buckets, furthest = case.turn((8, 17), (16, 37), (32, 127))
    distances = sorted(
        [case.randrange(buckets // 2), buckets // 2, *case.integers(4, buckets // 2, furthest - 1)]
    )
    return case.call_pure(model.distance_bucket, torch.tensor(distances), buckets, furthest)


@check("distance_bucket")
def beyond_the_furthest(case: Case) -> object:
    """All from max_distance on share the last bucket, 0 is in bucket 0, and the shape stays."""
    buckets, furthest = 2 * case.randint(2, 8), case.choice([17, 19, 23])
    distances = torch.tensor([[0, case.randint(1, furthest - 1)], [furthest, case.randint(furthest, 999)]])
    return case.call_pure(model.distance_bucket, distances, buckets, furthest)


@check("PositionBias.bucket")
def both_directions(case: Case) -> object:
    """In the encoder, keys behind use the lower half of the buckets, and keys ahead the upper half."""
    return buckets_of(case, causal=False)


@check("PositionBias.bucket")
def only_behind(case: Case) -> object:
    """In the decoder, keys behind use all the buckets, and keys ahead are in bucket 0."""
    return buckets_of(case, causal=True)


@check("PositionBias.forward")
def looked_up(case: Case) -> object:
    """Entry [row, head, query, key] is the table's number for that head and the offset's bucket."""
    return bias_of(case, causal=False)


@check("PositionBias.forward")
def future_masked(case: Case) -> object:
    """In the decoder, a query sees itself and what is behind it, and nothing ahead."""
    return bias_of(case, causal=True)


@check("DotProduct.forward", weight=3)
def mixes_values(case: Case) -> object:
    """Each query gets the mean of the values, weighted by the softmax of its scores."""
    return attend(case, model.DotProduct(TINY).eval())


@check("DotProduct.forward")
def drops_from_the_pattern(case: Case) -> object:
    """Dropout acts on the pattern, after the softmax."""
    fix_dropout(case, module := model.DotProduct(TINY))
    return attend(case, module)


@check("Attention.split_heads")
def a_slice_for_each_head(case: Case) -> object:
    """Head h gets the h-th run of d_head numbers of every token."""
    heads, d_head = case.turn((2, 3), (2, 3), (3, 2))
    case.given(heads=heads)
    module = model.Attention(replace(TINY, heads=heads, d_head=d_head))
    x = tracked(tensor(case, case.turn(1, 2), case.size(2), heads * d_head))
    return differentiable(case.call_pure(module.split_heads, x), {"x": x})


@check("Attention.forward")
def projects_attends_and_joins(case: Case) -> object:
    """Queries come from x; the heads' results are joined token by token and projected."""
    batch, queries, keys = case.turn(1, 2), case.size(2), case.size(2)
    x, bias = tensor(case, batch, queries, D_MODEL), tensor(case, 1, HEADS, queries, keys)
    module, weights = randomised(case, model.Attention(TINY)), ["query.weight", "output.weight"]
    return forward(case, module, weights, x=x, memory=memory(case, batch, keys), bias=bias)


@check("FeedForward.forward")
def plain_and_gated(case: Case) -> object:
    """The activation acts on the gate if there is one, and dropout on the neurons."""
    gated = case.turn(False, True)
    module = randomised(case, model.FeedForward(replace(TINY, gated=gated, activation="silu")))
    case.given(gated=gated, activation="silu")
    if case.number > 3:
        fix_dropout(case, module)
    return forward(
        case, module, list(dict(module.named_parameters())), x=tensor(case, 1, case.size(1), D_MODEL)
    )


@check("EncoderLayer.forward")
def two_sublayers(case: Case) -> object:
    """Each sublayer reads a normalised copy of x, and its result, after dropout, is added to x itself."""
    layer, length = randomised(case, model.EncoderLayer(TINY)), case.size(2)
    if case.number > 5:
        fix_dropout(case, layer)
    x, bias = tensor(case, 1, length, D_MODEL), tensor(case, 1, HEADS, length, length)
    return forward(case, layer, SUBLAYERS, x=x, bias=bias)


@check("DecoderLayer.forward", weight=3)
def three_sublayers(case: Case) -> object:
    """Self-attention, cross-attention and feed-forward each add to x, in that order."""
    return decoder_layer(case, None, with_dropout=case.number > 5)


@check("DecoderLayer.forward")
def with_a_cache(case: Case) -> object:
    """With a cache, self-attention also sees the keys and values of earlier tokens."""
    return decoder_layer(case, StubCache(case), with_dropout=False)


@check("T5.encoder_states")
def ignores_padding(case: Case) -> object:
    """The encoder ignores padding. The result shows the states of the real tokens."""
    source_ids, mask = padded_sources(case, 2, case.size(2))
    source_ids[~mask] = case.turn(0, 0, 5)  # only the mask says what is padding
    states = case.call_pure((t5 := tiny_t5(case)).encoder_states, source_ids, mask)
    weights = {"the embedding": t5.embedding.weight, "the bias": t5.encoder.position_bias.table.weight}
    return differentiable(states, weights)[mask]


@check("Decoder.remember")
def memories_and_bias(case: Case) -> object:
    """Each layer has its own keys and values, shown for head 0. The bias masks the padding."""
    _, mask = padded_sources(case, 2, case.size(2))
    states = tracked(tensor(case, *mask.shape, D_MODEL))
    source = case.call_pure(tiny_t5(case).decoder.remember, states, mask)
    differentiable(source.memories[0].values, {"states": states})
    memories = [{"keys": each.keys[:, 0], "values": each.values[:, 0]} for each in source.memories]
    return {"memories": memories, "bias": source.bias}


@check("naive_greedy", weight=3)
def until_the_end_token(case: Case) -> object:
    """The output has no start token, and stops with the end token."""
    return scripted_greedy(case, [*case.integers(case.size(2), 2, 9), end_of(case), 5, 5], limit=20)


@check("naive_greedy")
def until_the_limit(case: Case) -> object:
    """Without an end token, the output has exactly `limit` tokens."""
    return scripted_greedy(case, case.integers(7, 2, 9), limit=case.size(2))
