import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from minnlp.finetuning.sparse_relu import feed_forward
from minnlp.t5.config import Config
from minnlp.t5.model import FeedForward
from minnlp.testing.strategies import seeds


def layer_and_input(seed, threshold, dropout=0.0):
    """The input's first entry is constant, so it acts as a bias that switches most neurons off."""
    torch.manual_seed(seed)
    layer, x = FeedForward(Config(d_model=8, d_hidden=300, dropout=dropout)), torch.randn(2, 5, 8)
    layer.up.weight.data[:, 0], x[..., 0] = -threshold, 1
    return layer, x.requires_grad_()


@settings(max_examples=20)
@given(seeds, st.sampled_from([0, 1.6, 2.5, 100]))
def test_outputs_and_gradients_equal_the_dense_layers(seed, threshold):
    layer, x = layer_and_input(seed, threshold)
    outputs = feed_forward(layer, x), layer(x)
    assert ("SparseRelu" in outputs[0].grad_fn.next_functions[0][0].name()) == (threshold > 0)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.cos().sum(), [x, *layer.parameters()]) for y in outputs)
    )


def test_the_backward_pass_drops_the_same_neurons():
    """The layer is linear in each weight once the mask is drawn, so weight × gradient sums to the output."""
    layer, x = layer_and_input(0, 1.6, dropout=0.5)
    output = feed_forward(layer, x).sum()
    assert output.item() != pytest.approx(layer.eval()(x).sum().item(), rel=0.01)
    for each in (x, *layer.parameters()):
        (gradient,) = torch.autograd.grad(output, each, retain_graph=True)
        assert (each * gradient).sum().item() == pytest.approx(output.item(), abs=1e-4)
