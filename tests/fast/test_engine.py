import copy
import itertools
import pickle
import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp import MinnlpError, MinnlpWarning
from minnlp.decoding import scheduler
from minnlp.fast import eligibility, engine, kernels
from minnlp.fast.engine import Engine
from minnlp.fast.head import FastHead
from minnlp.fast.linear import exact
from minnlp.fast.paged_decoder import PagedDecoder
from minnlp.fast.precision import has_kernel
from minnlp.fast.prepared import Prepared
from minnlp.fast.single_decoder import SingleDecoder
from minnlp.fast.swapping import LONG_SOURCE, for_inference
from minnlp.t5.batch import pad
from minnlp.t5.hooks import attach
from minnlp.t5.model import DotProduct, RMSNorm
from minnlp.testing.models import TINY, random_model
from minnlp.testing.searches import best_ids, decode, make_searches
from minnlp.testing.strategies import batches, configs, seeds

SOURCES = [
    [3 + (5 * n + i * i) % 17 for i in range(3 + 2 * n)] + [1] for n in range(20)
]  # enough to be packed
modes = st.sampled_from(
    [
        {"scores": False},
        {},
        {"beams": 3},
        {"beams": 4, "min_new_tokens": 34, "max_new_tokens": 40},
        {"beams": 2, "no_repeat_ngram": 2, "repetition_penalty": 1.3},
        {"sample": True, "seed": 1, "top_p": 0.9, "min_new_tokens": 18},
    ]
)


def assert_same(found, expected):
    assert [[h.ids for h in search.finished] for search in found] == [
        [h.ids for h in search.finished] for search in expected
    ]
    sums = [
        [h.log_probability for search in searches for h in search.finished] for searches in (found, expected)
    ]
    assert sums[0] == pytest.approx(sums[1], abs=1e-3, nan_ok=True)


@settings(max_examples=50)
@given(configs, seeds, batches(longest=40, most=20), modes, st.booleans())
def test_the_fast_path_equals_the_plain_one(config, seed, sources, mode, private):
    model = random_model(config, seed)
    assert eligibility.is_standard(model) and eligibility.fused_modules_agree(model)
    run = Engine(model, private=private).run
    assert_same(decode(model, sources, run, **mode), decode(model, sources, **mode))


@settings(max_examples=30)
@given(
    configs,
    seeds,
    batches(longest=40, most=12),
    modes,
    st.integers(1, 12),
    st.sampled_from([1, 30_000, 2**24]),
)
def test_refilling_a_small_batch_and_outgrowing_the_cache_change_nothing(
    config, seed, sources, mode, rows, memory
):
    model = random_model(config, seed)
    linears = {path: module for path, module in model.named_modules() if isinstance(module, torch.nn.Linear)}
    optimised = for_inference(
        model, {path: exact(module.weight.detach()) for path, module in linears.items()}
    )

    def run(searches):
        head = FastHead(model.head.weight.detach(), optimised.head)
        return scheduler.run(PagedDecoder(optimised, head, searches, memory, rows), searches)

    assert_same(decode(model, sources, run, **mode), decode(model, sources, **mode))


@settings(max_examples=10)
@given(configs, seeds, st.integers(LONG_SOURCE + 1, 200), st.integers(0, 1))
def test_a_long_source_is_encoded_the_same_without_a_stored_bias(config, seed, length, padding):
    model = random_model(config, seed)
    ids, mask = pad([[2 + n * n % 7 for n in range(size)] for size in (length, length - padding)])
    with torch.no_grad():
        found = Prepared(model, "fp32", pack=False).optimised.encoder_states(ids, mask)
        torch.testing.assert_close(found, model.encoder_states(ids, mask), atol=1e-3, rtol=1e-3)


def test_a_machine_with_no_special_kernel_gives_the_same(monkeypatch):
    for name in ("has_onednn", "has_half_weights", "has_bf16", "has_int8"):
        monkeypatch.setattr(kernels, name, lambda: False)
    for name in ("onednn_product", "half_product", "integer_product"):
        monkeypatch.delattr(kernels, name)
    model = random_model()
    with pytest.warns(MinnlpWarning, match="using fp32"):
        fallback = Engine(model, "int8", private=True)
    assert_same(decode(model, SOURCES, fallback.run, scores=False), decode(model, SOURCES, scores=False))


def swap_heads(model):
    weight = model.decoder.layers[0].cross_attention.output.weight
    weight.data.copy_(weight.data.roll(4, dims=1))


def scale_feed_forwards(model, factor):
    for layer in model.decoder.layers:
        layer.feed_forward.down.weight.data.mul_(factor)


CHANGES = {
    "in place": lambda model: model.decoder.layers[0].feed_forward.up.weight.detach().mul_(3),
    **{f"scaled by {factor}": partial(scale_feed_forwards, factor=factor) for factor in (0.5, 2, -1)},
    "a norm's gain": lambda model: model.decoder.layers[1].feed_forward_norm.weight.detach().numpy().fill(9),
    "the head": lambda model: model.head.weight.data.copy_(model.head.weight.data.flip(0)),
    "to float64": lambda model: swap_heads(model.double()),
    "through .data": lambda model: model.decoder.layers[1].feed_forward.down.weight.data.neg_(),
    "by moving numbers": swap_heads,
    "by a new state": lambda model: model.load_state_dict(random_model(seed=5).state_dict()),
    "by a hook": lambda model: model.decoder.layers[0].cross_attention.value.register_forward_hook(
        lambda *a: -a[2]
    ),
    "by another module": lambda model: setattr(
        model.decoder.layers[0].cross_attention, "dot_product", FirstValue()
    ),
    "by an attribute": lambda model: setattr(model.decoder.layers[0].feed_forward_norm, "epsilon", 100.0),
}


class FirstValue(torch.nn.Module):
    def forward(self, queries, keys, values, bias):
        return values[:, :, :1]


@pytest.mark.parametrize("worth_packing", [0, 10**6])
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_is_never_served_stale(change, worth_packing, monkeypatch):
    monkeypatch.setattr(engine, "TOKENS_WORTH_PACKING", worth_packing)
    warm = Engine(random_model(), private=True)
    decode(None, SOURCES, warm.run, max_new_tokens=1)
    model = warm.share_model()
    before = best_ids(decode(model, SOURCES, warm.run))
    CHANGES[change](model)
    assert before != best_ids(decode(model, SOURCES, warm.run)) == best_ids(decode(model, SOURCES))


def scaled_attention(self, queries, keys, values, bias):
    return (queries @ keys.mT / 2 + bias).softmax(-1) @ values


@pytest.mark.parametrize(
    "patch",
    [(DotProduct, "forward", scaled_attention), (RMSNorm, "scale", lambda _, x: 1 / x.abs().amax(-1, True))],
)
def test_editing_the_models_classes_takes_effect_on_the_fast_path(patch, monkeypatch):
    model = random_model()
    run = Engine(model, private=True).run
    before = best_ids(decode(model, SOURCES, run))
    monkeypatch.setattr(*patch)
    assert before != best_ids(decode(model, SOURCES, run)) == best_ids(decode(model, SOURCES))


def test_a_fact_is_remembered_only_while_the_model_cannot_change():
    own, counter = Engine(random_model(), private=True), itertools.count()
    ask = partial(own.remember, "key", counter.__next__)
    assert [ask(), ask()] == [0, 0]
    with attach({own.model.hook: lambda _, x: x}):
        assert ask() == 1
    assert ask() == 0
    own.share_model()
    assert [ask(), ask()] == [2, 3]


def test_a_global_hook_is_not_skipped():
    model = random_model()
    run = Engine(model, private=True).run
    before = best_ids(decode(model, SOURCES, run))
    flip = lambda module, _, x: -x if module is model.decoder.norm else x  # noqa: E731
    with torch.nn.modules.module.register_module_forward_hook(flip):
        assert before != best_ids(decode(model, SOURCES, run)) == best_ids(decode(model, SOURCES))


def test_a_fused_kernel_that_fails_on_this_device_is_left_out(monkeypatch):
    def missing(*_, **__):
        raise RuntimeError("no kernel image is available")

    model = random_model()
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", missing)
    assert_same(decode(model, SOURCES, Engine(model).run), decode(model, SOURCES))


@pytest.mark.parametrize("sources", [SOURCES, SOURCES[:1]])
def test_autocast_changes_nothing_and_is_left_on(sources):
    model = random_model()
    with torch.autocast("cpu"):
        searches = make_searches(sources, beams=len(sources) // 10 + 1)
        assert all(torch.is_autocast_enabled("cpu") for _ in Engine(model, private=True).run(searches))
    assert_same(searches, decode(model, sources, beams=len(sources) // 10 + 1))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda used: pickle.loads(pickle.dumps(used))])
def test_a_copy_of_a_used_engine_works_and_has_its_own_weights(duplicate):
    original = Engine(random_model(), private=True)
    before = best_ids(decode(None, SOURCES, original.run))
    copied = duplicate(original)
    assert best_ids(decode(None, SOURCES, copied.run)) == before
    assert copied.model.head.weight is copied.model.embedding.weight
    swap_heads(copied.share_model())
    assert best_ids(decode(None, SOURCES, copied.run)) != before == best_ids(decode(original.model, SOURCES))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: model.half(), "overflow float16"),
        (lambda model: model.decoder.layers[0].feed_forward.up.weight.data.fill_(torch.nan), "NaN"),
        (lambda model: model.encoder.norm.weight.data.fill_(torch.inf), "NaN"),
    ],
)
@pytest.mark.parametrize("sources", [SOURCES, SOURCES[:1]])
def test_a_model_that_cannot_compute_gives_an_error_and_no_empty_text(spoil, message, sources):
    model = random_model()
    spoil(model)
    with pytest.raises(MinnlpError, match=message):
        decode(model, sources, Engine(model).run, scores=False)


def test_a_model_in_bfloat16_decodes_as_it_is():
    model = random_model().bfloat16()
    assert_same(decode(model, SOURCES, Engine(model).run, beams=2), decode(model, SOURCES, beams=2))


def test_running_out_of_memory_shrinks_the_batch(monkeypatch):
    model, step, room = random_model(), PagedDecoder.step, 3

    def cramped(decoder, tokens):
        if len(tokens) > room and decoder.targets.lengths.max() > 1:
            raise torch.OutOfMemoryError
        return step(decoder, tokens)

    monkeypatch.setattr(PagedDecoder, "step", cramped)
    assert_same(decode(model, SOURCES, Engine(model).run), decode(model, SOURCES))
    room = 0
    with pytest.raises(MinnlpError, match="no memory for one input"):
        decode(model, SOURCES, Engine(model).run, min_new_tokens=4)


def test_a_stream_that_runs_out_of_memory_does_not_repeat_its_tokens(monkeypatch):
    steps = Engine(random_model()).run(make_searches(SOURCES[:1], min_new_tokens=4))
    next(steps)
    monkeypatch.setattr(SingleDecoder, "read", Mock(side_effect=[torch.OutOfMemoryError]))
    with pytest.raises(MinnlpError, match="no memory for one input"):
        next(steps)


def test_threads_share_an_engine_and_leave_torch_as_it_was():
    model, threads = random_model(), torch.get_num_threads()
    run = Engine(model, private=True).run
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: best_ids(decode(model, SOURCES, run, scores=False)), range(8)))
    assert results == [best_ids(decode(model, SOURCES))] * 8
    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads


def test_abandoning_a_run_stops_its_threads():
    searches = make_searches(SOURCES * 5, min_new_tokens=2000, max_new_tokens=2000)
    steps = Engine(random_model()).run(searches)
    next(steps)
    steps.close()
    assert not any(search.finished for search in searches)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_lossy_modes_are_close_and_asked_for_by_name(precision):
    if not has_kernel(precision, torch.device("cpu")):
        pytest.skip(f"no {precision} kernel")
    model = random_model(replace(TINY, d_model=64, d_hidden=64))
    lossy, plain = (
        [search.finished[0].log_probability for search in decode(model, SOURCES, run, max_new_tokens=1)]
        for run in (Engine(model, precision).run, None)
    )
    assert lossy == pytest.approx(plain, abs=0.3)
    assert lossy != pytest.approx(plain, abs=1e-4)


def test_a_lossy_cache_holds_twice_the_tokens_and_changes_little():
    model, found = random_model(), {}
    prepared = Prepared(model, "fp32", pack=False)
    for is_lossy in (False, True):
        searches = make_searches(SOURCES, beams=2, min_new_tokens=20, max_new_tokens=20)
        decoder = PagedDecoder(prepared.optimised, prepared.head, searches, 2**16, 8, is_lossy=is_lossy)
        found[is_lossy] = len(decoder.sources.free_pages()), searches
        list(scheduler.run(decoder, searches))
    assert found[True][0] >= 2 * found[False][0]
    exact, lossy = ([search.finished[0].log_probability for search in found[key][1]] for key in found)
    assert 0 < statistics.median(abs(a - b) for a, b in zip(exact, lossy, strict=True)) < 0.05


def test_float16_is_refused():
    with pytest.raises(MinnlpError, match="use bf16"):
        Engine(random_model(), "fp16")
