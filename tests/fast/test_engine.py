from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp import MinnlpError, MinnlpWarning
from minnlp.decoding import scheduler
from minnlp.fast import kernels
from minnlp.fast.engine import Engine
from minnlp.fast.head import FastHead
from minnlp.fast.linear import exact
from minnlp.fast.paged_decoder import PagedDecoder
from minnlp.fast.swapping import for_inference
from tests.random_models import TINY, batches, best_ids, configs, decode, make_searches, random_model, seeds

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
@given(configs, seeds, batches(longest=40, most=20), modes)
def test_the_fast_path_equals_the_plain_one(config, seed, sources, mode):
    model = random_model(config, seed)
    assert_same(decode(model, sources, Engine(model).run, **mode), decode(model, sources, **mode))


@settings(max_examples=30)
@given(
    configs,
    seeds,
    batches(longest=40, most=12),
    modes,
    st.integers(1, 12),
    st.sampled_from([1, 30_000, 2**24]),
)
def test_refilling_a_small_batch_and_outgrowing_the_pool_change_nothing(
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


def test_a_machine_with_no_special_kernel_gives_the_same(monkeypatch):
    for name in ("has_onednn", "has_half_weights", "has_bf16", "has_int8"):
        monkeypatch.setattr(kernels, name, lambda: False)
    for name in ("onednn_product", "half_product", "integer_product"):
        monkeypatch.delattr(kernels, name)
    model = random_model()
    with pytest.warns(MinnlpWarning, match="using fp32"):
        fallback = Engine(model, "int8")
    assert_same(decode(model, SOURCES, fallback.run, scores=False), decode(model, SOURCES, scores=False))


def swap_heads(model):
    weight = model.decoder.layers[0].cross_attention.output.weight
    weight.data.copy_(weight.data.roll(4, dims=1))


CHANGES = {
    "in place": lambda model: model.decoder.layers[0].feed_forward.up.weight.detach().mul_(3),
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


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_is_never_served_stale(change):
    model = random_model()
    run = Engine(model).run
    before = best_ids(decode(model, SOURCES, run))
    CHANGES[change](model)
    assert before != best_ids(decode(model, SOURCES, run)) == best_ids(decode(model, SOURCES))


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


def test_threads_share_an_engine_and_leave_torch_as_it_was():
    model, threads = random_model(), torch.get_num_threads()
    run = Engine(model).run
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: best_ids(decode(model, SOURCES, run, scores=False)), range(8)))
    assert results == [best_ids(decode(model, SOURCES))] * 8
    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads


def test_abandoning_a_run_stops_its_lanes():
    searches = make_searches(SOURCES * 5, min_new_tokens=2000, max_new_tokens=2000)
    steps = Engine(random_model()).run(searches)
    next(steps)
    steps.close()
    assert not any(search.finished for search in searches)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_lossy_modes_are_close_and_asked_for_by_name(precision):
    if not getattr(kernels, f"has_{precision}")():
        pytest.skip(f"no {precision} kernel")
    model = random_model(replace(TINY, d_model=64, d_hidden=64))
    lossy, plain = (
        [search.finished[0].log_probability for search in decode(model, SOURCES, run, max_new_tokens=1)]
        for run in (Engine(model, precision).run, None)
    )
    assert lossy == pytest.approx(plain, abs=0.3)
    assert lossy != pytest.approx(plain, abs=1e-4)


def test_float16_is_refused():
    with pytest.raises(MinnlpError, match="use bf16"):
        Engine(random_model(), "fp16")
