"""One sentence on a GPU, where launching a step's kernels takes far longer than running them.

A CUDA graph launches them all at once, but only on tensors whose shapes and addresses never change.
So everything is padded to a few sizes, and the position is a tensor rather than a Python number.
"""

import threading
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from minnlp.decoding.decoder import Head
from minnlp.decoding.search import Search
from minnlp.t5.batch import pad
from minnlp.t5.config import START
from minnlp.t5.model import T5, Memory, Source, hide

Shape = tuple[int, int, int]  # beams, source length, output length
MOST_GRAPHS = 16
capturing = threading.Lock()


def replayable(function: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """Record the function's kernels. Each replay leaves its result in the same tensor."""
    if device.type != "cuda":
        return function
    with capturing, torch.cuda.device(device):
        warm_up = torch.cuda.Stream()  # libraries allocate on their first call, which a graph may not do
        warm_up.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(warm_up):
            function()
        torch.cuda.current_stream().wait_stream(warm_up)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            result = function()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class FixedCache:
    """Returns all its positions at every step; the bias hides those not yet written."""

    def __init__(self, stored: Tensor, position: Tensor) -> None:
        self.keys, self.values, self.position = stored[0], stored[1], position

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        return self.keys.index_copy_(2, self.position, keys), self.values.index_copy_(
            2, self.position, values
        )


class FixedStep:
    """A decoder step of one shape, with the tensors that it reads and writes."""

    def __init__(self, model: T5, shape: Shape) -> None:
        self.shape = beams, source_length, length = shape
        config, like = model.config, model.embedding.weight
        self.tokens = like.new_zeros(beams, 1, dtype=torch.long)
        self.position = like.new_zeros(1, dtype=torch.long)
        self.source = like.new_zeros(
            config.decoder_layers, 2, beams, config.heads, source_length, config.d_head
        )
        self.source_bias = like.new_zeros(1, 1, 1, source_length)
        self.target = like.new_zeros(config.decoder_layers, 2, beams, config.heads, length, config.d_head)

        bias = model.decoder.position_bias(length)
        source = Source([Memory(*layer) for layer in self.source], self.source_bias)
        caches = [FixedCache(layer, self.position) for layer in self.target]
        self._step = lambda: model.decoder(  # kept, because it keeps alive the tensors that the graph reads
            model.embedding(self.tokens), bias.index_select(2, self.position), source, caches
        )
        self.run = replayable(self._step, like.device)

    def begin(self, source: Source) -> None:
        length = source.bias.shape[-1]
        self.source[..., :length, :] = torch.stack([torch.stack(memory) for memory in source.memories])
        padding = torch.arange(self.shape[1], device=self.source.device) >= length
        self.source_bias.copy_(hide(torch.zeros_like(self.source_bias), padding))
        self.position.zero_()


Graphs = dict[Shape, FixedStep]  # those not in use; a decoder takes one out, so threads never share it


class GraphDecoder:
    start = START

    def __init__(self, model: T5, graphs: Graphs) -> None:
        self.model, self.graphs, self.head = model, graphs, Head(model.head)
        self.fixed: FixedStep | None = None

    def admit(self, waiting: Sequence[Search]) -> int:
        if self.fixed:
            return 0
        search = waiting[0]
        shape = (search.settings.beams, padded_size(len(search.source)), padded_size(search.limit))
        self.fixed = self.graphs.pop(shape, None) or FixedStep(self.model, shape)
        self.fixed.begin(self.model.encode(*pad([search.source], self.fixed.tokens.device)))
        return 1

    def step(self, tokens: list[int]) -> Tensor:
        assert self.fixed
        self.fixed.tokens[: len(tokens), 0] = torch.tensor(tokens)
        hidden = self.fixed.run()
        self.fixed.position += 1
        return hidden[: len(tokens), 0]

    def keep(self, rows: list[int]) -> None:
        assert self.fixed
        if rows:
            self.fixed.target[:, :, : len(rows)] = self.fixed.target[:, :, rows]
            return
        if len(self.graphs) < MOST_GRAPHS:
            self.graphs[self.fixed.shape] = self.fixed
        self.fixed = None


def padded_size(length: int) -> int:
    return max(64, 1 << (length - 1).bit_length())
