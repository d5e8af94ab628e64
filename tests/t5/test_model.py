from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from torch.nn import functional as F

from minnlp.t5.batch import pad, shift_right
from minnlp.t5.cache import KeyValueCache
from minnlp.t5.checkpoint import stored_name
from minnlp.t5.config import Config
from minnlp.t5.hooks import attach
from minnlp.t5.model import T5, PositionBias
from minnlp.testing.models import TINY, in_transformers, random_model
from minnlp.testing.strategies import batches, configs, seeds


def loss_and_reference(model, theirs, sources):
    ids, mask = pad(sources)
    targets, real = pad([source[::-1] + source[:3] for source in reversed(sources)])
    torch.manual_seed(0)
    logits = model(ids, shift_right(targets), mask)
    torch.manual_seed(0)
    expected = theirs(ids, mask, labels=targets.masked_fill(~real, -100))
    return logits, F.cross_entropy(logits[real], targets[real]), expected


@settings(max_examples=60)
@given(configs, seeds, batches())
def test_logits_loss_and_gradients_equal_transformers(config, seed, sources):
    model = random_model(config, seed)
    theirs = in_transformers(model)
    logits, loss, expected = loss_and_reference(model, theirs, sources)
    torch.testing.assert_close(logits, expected.logits, atol=2e-4, rtol=1e-4)
    torch.testing.assert_close(loss, expected.loss, atol=1e-4, rtol=1e-4)
    loss.backward()
    expected.loss.backward()
    for name, weight in model.named_parameters():
        reference = theirs.get_parameter(stored_name(name, config)).grad
        torch.testing.assert_close(
            weight.grad, reference, atol=2e-4 * max(1, reference.abs().max()), rtol=1e-3
        )


def test_dropout_falls_in_the_same_places_as_in_transformers():
    model = random_model()
    theirs = in_transformers(model)
    theirs.set_attn_implementation("eager")
    sources = [[5, 6, 7, 1], [8, 1]]
    calm = loss_and_reference(model, theirs, sources)[0]
    logits, _, expected = loss_and_reference(model.train(), theirs.train(), sources)
    torch.testing.assert_close(logits, expected.logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(logits, calm, atol=0.1)


@pytest.mark.parametrize("causal", [False, True])
def test_real_buckets_equal_transformers_at_every_distance(causal):
    from transformers.models.t5.modeling_t5 import T5Attention

    offsets = torch.arange(-5000, 5000)
    expected = T5Attention._relative_position_bucket(offsets, bidirectional=not causal)
    assert torch.equal(PositionBias(Config(), causal).bucket(offsets), expected)


@settings(max_examples=30)
@given(configs, seeds, batches())
@torch.no_grad()
def test_cached_steps_of_any_size_equal_one_cacheless_pass(config, seed, sources):
    model = random_model(config, seed)
    source = model.encode(*pad(sources))
    targets = torch.randint(20, (len(sources), 15))
    shape = (len(sources), config.heads, 15, config.d_head)
    caches = [
        KeyValueCache(torch.full(shape, torch.nan), torch.full(shape, torch.nan)) for _ in source.memories
    ]
    steps = [model.decode(part, source, caches) for part in targets.split([1, 4, 1, 9], dim=1)]
    torch.testing.assert_close(torch.cat(steps, 1), model.decode(targets, source), atol=2e-4, rtol=1e-4)


def test_padding_is_masked_by_default_and_the_start_token_is_not():
    model, start = random_model(), torch.tensor([[0, 4]])
    alone = model(torch.tensor([[5, 6, 1]]), start)
    padded = torch.tensor([[5, 6, 1, 0, 0]])
    torch.testing.assert_close(model(padded, start), alone, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(model(padded, start, torch.ones_like(padded)), alone, atol=0.01)


@pytest.mark.parametrize("gated", [False, True])
def test_new_weights_have_the_spread_that_transformers_gives_them(gated):
    import transformers

    config = replace(
        TINY,
        vocab_size=500,
        d_model=128,
        d_head=32,
        d_hidden=256,
        heads=8,
        buckets=64,
        max_distance=128,
        gated=gated,
    )
    torch.manual_seed(0)
    model = T5(config)
    fresh = transformers.T5ForConditionalGeneration(in_transformers(model).config)
    for name, weight in model.named_parameters():
        expected = fresh.get_parameter(stored_name(name, config))
        assert weight.norm().item() == pytest.approx(expected.norm().item(), rel=0.15), name


@settings(max_examples=10)
@given(configs, seeds, batches())
@torch.no_grad()
def test_the_encoders_states_equal_transformers(config, seed, sources):
    model, (ids, mask) = random_model(config, seed), pad(sources)
    expected = in_transformers(model).encoder(ids, mask).last_hidden_state
    torch.testing.assert_close(model.encoder_states(ids, mask)[mask], expected[mask], atol=2e-4, rtol=1e-4)


def test_the_bias_table_is_looked_up_as_an_embedding():
    """Indexing gives the same numbers, but its backward pass is slow on CUDA."""
    node, seen = PositionBias(TINY, causal=False)(5).grad_fn, []
    while node.next_functions:
        seen.append(node.name())
        node = node.next_functions[0][0]
    assert seen[-1].startswith("Embedding")


def test_the_model_compiles_as_one_graph_and_never_skips_an_edit():
    model, inputs = random_model(), (torch.tensor([[5, 6, 1, 0]]), torch.tensor([[0, 4]]))
    whole = torch.compile(model, fullgraph=True, backend="eager")
    torch.testing.assert_close(whole(*inputs), model(*inputs))
    with attach({model.hook: lambda _, logits: 0 * logits}):
        with pytest.raises(torch._dynamo.exc.Unsupported):
            whole(*inputs)
        assert not torch.compile(model, backend="eager")(*inputs).any()
    torch.compiler.reset()
