"""Training a ReLU feed-forward layer on a CPU, where about 5% of a trained T5's neurons are active.

A neuron that is zero passes nothing forward and no gradient back. So of the layer's six matrix products,
two forward and four backward, only the first need be dense.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from minnlp.fast.kernels import row_dots, weighted_sums
from minnlp.fast.linear import DENSEST_SPARSE_INPUT
from minnlp.fast.swapping import swap_modules
from minnlp.t5.model import T5, FeedForward


def with_sparse_relu(model: T5) -> T5:
    """A copy that shares the weights. Gated layers have no zeros to skip, and a GPU is quicker without."""
    if model.config.gated or model.config.activation != "relu" or not model.embedding.weight.is_cpu:
        return model
    return swap_modules(
        model, lambda _, module: partial(feed_forward, module) if isinstance(module, FeedForward) else None
    )


def feed_forward(layer: FeedForward, x: Tensor) -> Tensor:
    if torch.is_autocast_enabled("cpu"):  # the sparse products are float32's
        return layer(x)
    tokens = x.flatten(0, -2)
    before_relu = layer.up(tokens)
    neurons = before_relu.detach().numpy()
    active = np.flatnonzero(neurons > 0)
    if len(active) > DENSEST_SPARSE_INPUT * neurons.size:
        return layer.down(layer.dropout(before_relu.relu())).view(x.shape)
    kept = layer.dropout(torch.ones(len(active)))
    survives = kept > 0  # a neuron that is dropped is as good as inactive
    active, kept = active[survives.numpy()], kept[survives]
    values = torch.from_numpy(neurons.ravel()[active]) * kept
    pattern = SparsityPattern.of(active, *neurons.shape)
    return SparseRelu.apply(tokens, layer.up.weight, layer.down.weight, pattern, values, kept).view(x.shape)


class SparsityPattern(NamedTuple):
    """Where a matrix [tokens, neurons] is not zero: row by row (CSR), and column by column (CSC)."""

    neurons: Tensor
    token_starts: Tensor
    by_neuron: Tensor  # sorts the entries from the first order into the second
    tokens: Tensor
    neuron_starts: Tensor

    @classmethod
    def of(cls, flat_places: np.ndarray, height: int, width: int) -> "SparsityPattern":
        tokens, neurons = np.divmod(flat_places, width)
        order = neurons.astype(np.min_scalar_type(width)).argsort(kind="stable")  # a radix sort, if small
        by_token = neurons, tokens.searchsorted(np.arange(height))
        by_neuron = order, tokens[order], neurons[order].searchsorted(np.arange(width))
        return cls(*map(torch.from_numpy, (*by_token, *by_neuron)))

    def times(self, values: Tensor, dense: Tensor) -> Tensor:
        """The matrix with these values @ dense [neurons, width]."""
        return weighted_sums(dense.detach(), self.neurons, self.token_starts, values)

    def transposed_times(self, values: Tensor, dense: Tensor) -> Tensor:
        """Its transpose @ dense [tokens, width]."""
        return weighted_sums(dense.detach(), self.tokens, self.neuron_starts, values[self.by_neuron])


class SparseRelu(torch.autograd.Function):
    """dropout(relu(x @ up.T)) @ down.T, given the `values` of the active neurons and dropout's factors."""

    @staticmethod
    def forward(
        context: Any,
        x: Tensor,
        up: Tensor,
        down: Tensor,
        pattern: SparsityPattern,
        values: Tensor,
        kept: Tensor,
    ) -> Tensor:
        columns = down.T.contiguous()
        context.pattern = pattern
        context.save_for_backward(x, up, columns, values, kept)
        return pattern.times(values, columns)

    @staticmethod
    def backward(context: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        pattern, gradient = context.pattern, incoming[0].contiguous()
        x, up, columns, values, kept = context.saved_tensors
        at_neurons = row_dots(columns, pattern.neurons, pattern.token_starts, gradient) * kept
        for_x, for_up = pattern.times(at_neurons, up), pattern.transposed_times(at_neurons, x)
        return for_x, for_up, pattern.transposed_times(values, gradient).T, None, None, None
