"""What a GPU would run, on the `meta` device: it has shapes and devices but no numbers.

A tensor that is made on the CPU by mistake, or a number that is read mid-step, raises an error here.
"""

import pytest
import torch

from minnlp.decoding.constraints import constrain
from minnlp.decoding.sampling import draw, sampling_weights
from minnlp.decoding.settings import Settings
from minnlp.fast.graphs import GraphDecoder, Graphs, Shape, StaticStep
from minnlp.fast.prepared import Prepared
from minnlp.fast.recording import PatternHooks
from minnlp.fast.swapping import with_pattern_hooks
from minnlp.finetuning.packing import decode_packed, pack
from minnlp.finetuning.speedups import SummedCrossEntropy, for_training
from minnlp.internals import add, zero
from minnlp.internals.edits import mask_of
from minnlp.internals.hooking import hooking
from minnlp.internals.lenses import direct_shares, read_stream
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.config import END
from minnlp.testing.models import TINY, random_model
from minnlp.testing.searches import make_searches

SOURCES = [[5, 6, 7, 1], [4, 1]]


@pytest.fixture
def model():
    return random_model().to("meta")


def take_steps(decoder, searches):
    rows = decoder.admit(searches)
    decoder.step([0] * rows)
    decoder.keep([0, 0, rows - 1])
    hidden = decoder.step([3, 4, 5])
    log_probabilities, tokens = decoder.head.likeliest(hidden, 6)
    decoder.keep([])
    assert hidden.is_meta and hidden.shape == (3, TINY.d_model)
    assert tokens.is_meta and log_probabilities.dtype == torch.float32


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("copy", ["model", "optimised", "hooked"])
def test_the_batched_decoder(model, precision, copy):
    prepared = Prepared(model, precision, pack=True)
    with torch.inference_mode():
        take_steps(PlainDecoder(getattr(prepared, copy), 2**30, 64), make_searches(SOURCES, beams=3))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@torch.inference_mode()
def test_the_step_that_a_graph_captures(model, precision):
    optimised = Prepared(model, precision, pack=True).optimised
    searches = make_searches(SOURCES[:1], beams=3)
    take_steps(GraphDecoder(Graphs(optimised), StaticStep(optimised, Shape.fitting(searches[0]))), searches)


@torch.inference_mode()
def test_recording_attention(model):
    hooks = PatternHooks([(1, 2)])
    optimised = with_pattern_hooks(Prepared(model, "fp32", pack=True).optimised, hooks.by_layer)
    take_steps(PlainDecoder(optimised, 2**30, 64), make_searches(SOURCES, beams=3))
    assert hooks.patterns[1].is_meta and hooks.patterns[1].shape == (3, TINY.heads, 1, 4)


def test_constraints_and_sampling():
    settings = Settings(sample=True, top_p=0.9, min_new_tokens=5, no_repeat_ngram=2, repetition_penalty=1.2)
    scores = constrain(torch.zeros(2, 9, device="meta"), [(0, 3, 4, 3), (0, 5)], settings, END)
    assert draw(sampling_weights(scores, settings), [0.1, 0.7]).is_meta


def test_a_packed_training_step(model):
    batch = pack([(source, source[::-1]) for source in SOURCES], torch.device("meta"))
    hidden, targets = decode_packed(for_training(model), batch)
    SummedCrossEntropy.apply(hidden, model.head.weight, targets).backward()
    assert hidden.shape == (6, TINY.d_model)
    assert all(weight.grad.is_meta for weight in model.parameters())


@torch.no_grad()
def test_edits_and_lenses(model):
    name, stream = "decoder.0.cross_attention.results", torch.zeros(2, 3, TINY.d_model, device="meta")
    edits = {name: zero(name, heads=1), "encoder.normed": add("encoder.normed", torch.ones(TINY.d_model))}
    hooks = {name: lambda x, start, name=name: edits[name](name, x, start) for name in edits}
    with hooking(model, hooks):
        take_steps(PlainDecoder(model, 2**30, 64), make_searches(SOURCES, beams=3))
    assert mask_of("decoder.normed", stream, "positions", [1]).is_meta
    assert read_stream(model, stream[0]).is_meta and direct_shares(model, stream, [4, 5, 6]).is_meta
