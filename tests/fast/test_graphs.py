"""CUDA graphs without a GPU: the static step runs on the CPU, and stand-ins play the graph."""

import gc
import weakref
from contextlib import nullcontext
from inspect import signature
from types import SimpleNamespace
from unittest.mock import create_autospec

import pytest
import torch

from minnlp import MinnlpWarning
from minnlp.decoding import scheduler
from minnlp.fast import graphs as graphs_module
from minnlp.fast.graphs import MOST_GRAPHS, GraphDecoder, Graphs, Shape, capture
from minnlp.fast.precision import usable_precision
from minnlp.testing.models import random_model
from minnlp.testing.searches import decode
from tests.fast.test_engine import SOURCES, assert_same

SHAPE = Shape(beams=1, source=64, target=64)


@pytest.mark.parametrize("mode", [{}, {"beams": 3, "min_new_tokens": 6}])
def test_static_steps_change_nothing_when_reused(mode):
    graphs = Graphs(model := random_model())

    def run(searches):
        for search in reversed(searches):  # so that each finds a longer one's leftovers
            yield from scheduler.run(GraphDecoder(graphs, graphs.take(Shape.fitting(search))), [search])

    assert_same(decode(model, SOURCES[:6], run, **mode), decode(model, SOURCES[:6], **mode))
    assert len(graphs.idle) == 1


def empty_graph(function, device):
    result = function()
    return lambda: result


def refused(function, device):
    raise RuntimeError("operation not permitted when stream is capturing\nand more")


@pytest.mark.parametrize(("faulty", "reason"), [(empty_graph, "results differ"), (refused, "not permitted")])
def test_a_graph_that_fails_or_differs_is_never_used(faulty, reason, monkeypatch):
    monkeypatch.setattr(graphs_module, "capture", faulty)
    graphs = Graphs(random_model())
    with pytest.warns(MinnlpWarning, match=reason) as caught:
        assert graphs.take(SHAPE) is None and graphs.take(SHAPE) is None
    assert len(caught) == 1


def test_graphs_are_few_and_are_freed_at_once_when_memory_runs_out(monkeypatch):
    graphs = Graphs(random_model())
    for beams in range(1, MOST_GRAPHS + 3):
        graphs.put_back(graphs.take(SHAPE._replace(beams=beams)))
    held = [weakref.ref(part) for step in graphs.idle.values() for part in (step, step.replay, step.target)]
    assert len(graphs.idle) == MOST_GRAPHS

    def no_room(function, device):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(graphs_module, "capture", no_room)
    gc.disable()
    try:
        assert graphs.take(SHAPE._replace(source=128)) is None
        assert not any(reference() is not None for reference in held) and not graphs.failed
    finally:
        gc.enable()


def test_capture_uses_a_stream_of_the_models_own_gpu(monkeypatch):
    """The stand-ins have torch's own signatures."""
    device, collecting = torch.device("cuda:1"), []
    streams, real_graph = create_autospec(torch.cuda.Stream), signature(torch.cuda.graph)
    given = {}
    stand_ins = {
        "Stream": lambda on: given.setdefault(on, streams.return_value),
        "CUDAGraph": lambda: SimpleNamespace(replay=lambda: given.update(replayed=True)),
        "graph": lambda *args, **keywords: nullcontext(
            given.update(real_graph.bind(*args, **keywords).arguments)
        ),
        "current_stream": lambda on: streams.return_value,
        "device": nullcontext,
        "stream": nullcontext,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    replay = capture(lambda: collecting.append(gc.isenabled()) or "result", device)
    assert given["stream"] is given[device]
    assert collecting == [True, False] and gc.isenabled()
    assert replay() == "result" and given["replayed"]


@pytest.mark.parametrize(("generation", "expected"), [(7, "fp32"), (8, "bf16")])
def test_bf16_is_used_only_on_cards_that_have_it(generation, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    with pytest.warns(MinnlpWarning, match="using fp32") if expected == "fp32" else nullcontext():
        assert usable_precision("bf16", torch.device("cuda:1")) == expected
