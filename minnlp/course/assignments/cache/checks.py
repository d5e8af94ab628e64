"""Each check runs one exercise on a random input. What it should return was recorded from the solution."""

from collections import deque
from dataclasses import replace

import torch

from minnlp.course.checker.case import Case, check, demand
from minnlp.course.checker.tensors import tensor
from minnlp.course.checker.tiny_t5 import TINY, padded_sources, tiny_t5
from minnlp.decoding.search import Hypothesis, Search
from minnlp.decoding.settings import Settings
from minnlp.t5.cache import KeyValueCache
from minnlp.t5.cached_decoder import PlainDecoder, cache_bytes_per_token


def end_of(case: Case) -> int:
    """Ordinary tokens run from 2 to 9."""
    return case.turn(1, 10, 11, 10, 1)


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


@check("cache_bytes_per_token")
def keys_and_values_of_every_layer(case: Case) -> object:
    """A token has a key and a value in every head of every decoder layer."""
    layers, heads, d_head = case.sample(range(2, 12), 3)
    config = replace(TINY, decoder_layers=layers, heads=heads, d_head=d_head)
    return case.call(cache_bytes_per_token, config, case.turn(4, 2, 1))


@check("Search.has_ended")
def end_token_or_limit(case: Case) -> object:
    """A hypothesis ends with the end token, or on reaching the limit. The result lists five such calls."""
    limit, end = case.randint(4, 7), end_of(case)
    words = tuple(case.integers(limit, 2, 9))
    outputs = case.sample([words, words[1:], words[:1], (*words[2:], end), (end,)], 5)
    case.given(limit=limit, end=end, ids=outputs)
    search = Search([5, end], Settings(max_new_tokens=limit), end)
    return [bool(search.has_ended(Hypothesis(output, -1.0))) for output in outputs]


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


@check("KeyValueCache.positions", weight=7)
def after_the_cached_tokens(case: Case) -> object:
    """The count includes the new tokens, which stand after the cached ones. The cache stays as it is."""
    cache = filled_cache(case, 1, case.randint(1, 40))
    case.given(length=cache.length)
    return {"returned": case.call(cache.positions, case.turn(1, 2, 3)), "length afterwards": cache.length}


@check("KeyValueCache.positions")
def on_the_device_of_the_cache(case: Case) -> object:
    """The positions are on the cache's device. Torch's "meta" device stands in for a GPU."""
    cache = KeyValueCache(*torch.empty(2, 1, 1, 99, 1, device="meta"))
    _, positions = case.call(cache.positions, case.randint(1, 99))
    return {"device": positions.device.type, "shape": list(positions.shape)}


@check("PlainDecoder.admit")
def encodes_a_batch(case: Case) -> object:
    """An empty decoder encodes as many searches as fit. One that has rows takes none, and stays as it is."""
    decoder = decoder_midway(case, 1)
    decoder.max_rows, decoder.origins = case.turn(2, 3), case.turn([], [], [], [0])
    case.given(origins=decoder.origins, batch_size=f"{decoder.max_rows} for the first search")
    waiting = waiting_searches(case, case.turn(2, 4, 3))
    decoder.batch_size = lambda longest: decoder.max_rows if longest is waiting[0] else 1  # type: ignore[method-assign]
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
