from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp import MinnlpError, internals
from minnlp.fast.engine import Engine
from minnlp.fast.recording import AttentionRecorder
from minnlp.internals.edits import editing
from minnlp.internals.hooking import hooking
from minnlp.t5.batch import shift_right
from minnlp.testing.models import random_model
from minnlp.testing.searches import best_ids, decode
from minnlp.testing.strategies import batches, seeds

HEADS = [(1, 2), (0, 0), (1, 0)]
SOURCES = [[5, 6, 7, 8, 9, 1], [4, 1], [9, 3, 3, 1]]


@torch.no_grad()
def one_at_a_time(model, source, target):
    seen = []
    names = [f"decoder.{layer}.cross_attention.pattern" for layer in (0, 1)]
    with hooking(model, dict.fromkeys(names, lambda x, _: seen.append(x[0]) or x)):
        model(torch.tensor([source]), shift_right(torch.tensor([target])), torch.ones(1, len(source)))
    return torch.stack([seen[layer][head] for layer, head in HEADS])


def assert_recorded(engine, sources, **mode):
    recorder = AttentionRecorder(HEADS)
    outputs = best_ids(decode(engine.model, sources, partial(engine.run, recorder=recorder), **mode))
    assert outputs == best_ids(decode(engine.model, sources, **mode))
    expected = [one_at_a_time(engine.model, *pair) for pair in zip(sources, outputs, strict=True)]
    torch.testing.assert_close(recorder.patterns, expected, atol=1e-4, rtol=0)
    return outputs, expected


@settings(max_examples=25)
@given(
    seeds,
    batches(longest=40, most=20) | batches(most=1),
    st.sampled_from([{"scores": False}, {"beams": 3, "min_new_tokens": 5}, {"sample": True, "seed": 1}]),
)
def test_decoders_record_what_reading_the_winner_gives(seed, sources, mode):
    engine = Engine(random_model(seed=seed))
    forced, engine.cross_attention = engine.cross_attention, None  # no second pass
    outputs, expected = assert_recorded(engine, sources, **mode)
    torch.testing.assert_close(forced(sources, outputs, HEADS), expected, atol=1e-4, rtol=0)


def test_edits_in_force_show_in_the_patterns():
    engine = Engine(random_model())
    edits = internals.zero("decoder.1.cross_attention.pattern", heads=2), internals.zero("encoder.0.*.mixed")
    with editing(engine.model, *edits):
        _, patterns = assert_recorded(engine, SOURCES, beams=2)
    assert not patterns[0][0].any() and patterns[0][1].any()


def test_a_forced_pass_packs_no_weights():
    engine, packed = Engine(random_model(), private=True), []
    engine.after_packing = lambda: packed.append(True)
    assert len(engine.cross_attention(SOURCES * 50, SOURCES * 50, HEADS)) == 150
    assert not packed


def test_a_head_that_the_model_lacks_is_refused():
    with pytest.raises(MinnlpError, match=r"from \(0, 0\) to \(1, 2\)"):
        Engine(random_model()).cross_attention(SOURCES, SOURCES, [(2, 0)])
