"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from collections import deque

import torch
from torch import Tensor

from minnlp.course.checker.case import Case, check, demand
from minnlp.course.checker.tensors import differentiable, ids, tensor
from minnlp.course.checker.tiny_t5 import TINY, padded_sources, tiny_t5
from minnlp.decoding import naive
from minnlp.decoding.search import Hypothesis, Search
from minnlp.decoding.settings import Settings
from minnlp.t5.cache import KeyValueCache
from minnlp.t5.cached_decoder import PlainDecoder

START = 0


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


def filled_cache(case: Case, rows: int, length: int, heads: int = 1, d_head: int = 1) -> KeyValueCache:
    cache = KeyValueCache(
        torch.zeros(rows, heads, length + 3, d_head), torch.zeros(rows, heads, length + 3, d_head)
    )
    for stored in (cache.keys, cache.values):
        stored[:, :, :length] = tensor(case, rows, heads, length, d_head)
    cache.length = length
    return cache


def decoder_midway(case: Case, rows: int) -> PlainDecoder:
    decoder, length = PlainDecoder(tiny_t5(case), memory=2**20, max_rows=8), case.size(1)
    decoder.source = decoder.model.encode(*padded_sources(case, rows, 2))
    decoder.caches = [
        filled_cache(case, rows, length, TINY.heads, TINY.d_head) for _ in range(TINY.decoder_layers)
    ]
    decoder.origins = list(range(rows))
    case.given(cached_tokens=length, origins=decoder.origins)
    return decoder


def waiting_searches(case: Case, count: int) -> deque[Search]:
    sources = [case.integers(count + 1 - number, 2, 8) for number in range(count)]
    limits = case.sample(range(2, 9), count)
    case.given(sources=sources, limits=limits)
    return deque(
        Search(source, Settings(max_new_tokens=n), end_of(case))
        for source, n in zip(sources, limits, strict=True)
    )


@check("naive_greedy")
def until_the_end_token(case: Case) -> object:
    """The output has no start token, and stops with the end token."""
    return scripted_greedy(case, [*case.integers(case.size(2), 2, 9), end_of(case), 5, 5], limit=20)


@check("naive_greedy")
def until_the_limit(case: Case) -> object:
    """Without an end token, the output has exactly `limit` tokens."""
    return scripted_greedy(case, case.integers(7, 2, 9), limit=case.size(2))


@check("Search.advance")
def grows_or_ends(case: Case) -> object:
    """The one hypothesis grows by the first option, and then either stays live or is finished."""
    search = Search([5, 1], Settings(max_new_tokens=case.turn(9, 9, 3)), end_of(case))
    search.live = [Hypothesis(tuple(case.integers(2, 2, 9)), case.real(-3, -1))]
    case.given(live=search.live, limit=search.limit, end=end_of(case))
    returned = case.call(search.advance, [[(case.turn(7, end_of(case), 4, 6), case.real(-1, -0.1))]])
    return {"live": search.live, "finished": search.finished, "returned": returned}


@check("KeyValueCache.extend")
def returns_all_so_far(case: Case) -> object:
    """The result is the old and the new keys and values, without the unused room."""
    rows, heads, new, d_head = case.turn((1, 1, 1, 1), (2, 1, 2, 1), (1, 2, 1, 3), (2, 3, 2, 1))
    case.given(self=(cache := filled_cache(case, rows, case.turn(1, 0, 2), heads, d_head)))
    return case.call_pure(cache.extend, *(tensor(case, rows, heads, new, d_head) for _ in range(2)))


@check("KeyValueCache.extend")
def stores_in_place(case: Case) -> object:
    """The new entries are written into the tensors that were allocated, and `length` moves on."""
    cache, new = filled_cache(case, 1, case.size(1)), case.turn(1, 2)
    keys, values = cache.keys, cache.values
    case.given(self=cache)
    case.call(cache.extend, tensor(case, 1, 1, new, 1), tensor(case, 1, 1, new, 1))
    return {"keys": keys, "values": values, "length": cache.length}


@check("KeyValueCache._select")
def rows_leave_swap_and_fork(case: Case) -> object:
    """Row i of the result is row rows[i], and it has as much room as before."""
    cache = filled_cache(case, 3, case.size(1))
    case.given(length=cache.length)
    selected = case.call(
        cache._select, cache.keys, torch.tensor(case.turn([0, 2], [2, 0, 1], [1], [1, 0, 0, 2]))
    )
    return {"shape": list(selected.shape), "filled part": selected[:, :, : cache.length]}


@check("KeyValueCache.positions")
def after_the_cached_tokens(case: Case) -> object:
    """The count includes the new tokens, which stand after the cached ones. The cache stays as it is."""
    cache = filled_cache(case, 1, case.randint(1, 40))
    case.given(length=cache.length)
    return {"returned": case.call(cache.positions, case.turn(1, 2, 3)), "length afterwards": cache.length}


@check("T5.decode")
def without_caches(case: Case) -> object:
    """With no caches, the ids are the whole target from position 0."""
    model = tiny_t5(case)
    case.given(decoder_ids=(decoder_ids := ids(case, 0, 8, 1, case.size(2))))
    with torch.no_grad():
        source = model.encode(*padded_sources(case, 1, 3))
    weights = {"the embedding": model.embedding.weight, "the bias": model.decoder.position_bias.table.weight}
    return differentiable(model.decode(decoder_ids, source), weights)


@check("T5.decode")
def with_a_mask(case: Case) -> object:
    """A mask, if there is one, is applied to the position bias."""
    model, length = tiny_t5(case), case.size(2)
    case.given(decoder_ids=(decoder_ids := ids(case, 0, 8, 1, length)))
    case.given(mask=(mask := torch.eye(length, dtype=torch.bool)[None]))
    return model.decode(decoder_ids, model.encode(*padded_sources(case, 1, 3)), mask=mask)


@check("T5.decode")
def continuing_caches(case: Case) -> object:
    """With caches, the new tokens stand at the positions after the cached ones."""
    decoder = decoder_midway(case, 1)
    case.given(decoder_ids=(decoder_ids := ids(case, 0, 8, 1, case.turn(1, 1, 2))))
    hidden = decoder.model.decode(decoder_ids, decoder.source, decoder.caches)
    return {"returned": hidden, "cache lengths": [cache.length for cache in decoder.caches]}


@check("PlainDecoder.admit")
def encodes_a_batch(case: Case) -> object:
    """An empty decoder encodes as many searches as fit. One that has rows takes none, and stays as it is."""
    decoder = decoder_midway(case, 1)
    decoder.max_rows, decoder.origins = case.turn(2, 3), case.turn([], [], [], [0])
    case.given(origins=decoder.origins, batch_size=decoder.max_rows)
    waiting = waiting_searches(case, case.turn(2, 4, 3))
    before, returned = list(waiting), decoder.admit(waiting)
    demand(list(waiting) == before, "waiting was changed; leave it as it is")
    source = {
        "source.bias": decoder.source.bias,
        "first source keys": decoder.source.memories[0].keys[:, 0, 0],
    }
    return {"returned": returned, "origins": decoder.origins, **source}


@check("PlainDecoder.admit")
def allocates_caches(case: Case) -> object:
    """Each layer gets an empty cache with room for the batch's highest limit, in tensors of its own."""
    decoder = PlainDecoder(tiny_t5(case), memory=2**20, max_rows=case.turn(3, 2))
    case.given(batch_size=decoder.max_rows)
    decoder.admit(waiting_searches(case, 3))
    stored = [each for cache in decoder.caches for each in (cache.keys, cache.values)]
    shapes, lengths = [list(each.shape) for each in stored], [cache.length for cache in decoder.caches]
    return {
        "shapes": shapes,
        "lengths": lengths,
        "different tensors": len({each.data_ptr() for each in stored}),
    }


@check("PlainDecoder.step")
def one_token_a_row(case: Case) -> object:
    """Each row reads its token, with the source and the caches; the result is [rows, d_model]."""
    rows = case.turn(2, 1, 3)
    return case.call(decoder_midway(case, rows).step, case.integers(rows, 0, 8))


@check("PlainDecoder.keep")
def caches_follow(case: Case) -> object:
    """Every layer's cache follows the rows. The result shows the first key of each row, by layer."""
    decoder = decoder_midway(case, 3)
    case.given(first_keys=[cache.keys[:, 0, 0, 0] for cache in decoder.caches])
    case.call(decoder.keep, case.turn([0, 2], [2, 0, 1], [1, 1, 0, 2], []))
    return [cache.keys[:, 0, 0, 0] for cache in decoder.caches]


@check("PlainDecoder.keep")
def sources_follow(case: Case) -> object:
    """The source's memories and bias, and `origins`, follow the rows through two calls."""
    decoder = decoder_midway(case, 3)
    case.given(calls=(calls := case.turn([[1, 2], [1]], [[2, 0, 0], [0, 2]], [[2, 1, 0], [0, 0, 1]])))
    for rows in calls:
        decoder.keep(rows)
    firsts = [each[:, 0, 0, 0] for memory in decoder.source.memories for each in (memory.keys, memory.values)]
    return {"origins": decoder.origins, "bias": decoder.source.bias, "first entries of the memories": firsts}
