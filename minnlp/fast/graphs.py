"""One sentence on a GPU, where launching a step's kernels takes far longer than running them.

A CUDA graph launches them all at once, but only on tensors whose shapes and addresses never change.
So everything is padded to a few sizes, and the position is a tensor rather than a Python number.
"""

import gc
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from minnlp.decoding.model_interface import Head
from minnlp.decoding.search import Search
from minnlp.errors import MinnlpWarning
from minnlp.t5.batch import pad
from minnlp.t5.config import END, START
from minnlp.t5.model import T5, KeysValues, Source, apply_mask

MOST_GRAPHS = 16
capturing = threading.Lock()  # a process may capture one graph at a time, and free none meanwhile


class Shape(NamedTuple):
    beams: int
    source: int
    target: int

    @classmethod
    def fitting(cls, search: Search) -> "Shape":
        return cls(search.settings.beams, padded_size(len(search.source)), padded_size(search.limit))


def padded_size(length: int) -> int:
    return max(64, 1 << (length - 1).bit_length())


def capture(function: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """Record the function's kernels. Each replay leaves its result in the same tensor."""
    if device.type != "cuda":
        return function
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)  # torch's own is on the first GPU used
    stream.wait_stream(torch.cuda.current_stream(device))
    # The outer stream block also restores the caller's stream if the capture fails, as torch's does not.
    with capturing, torch.cuda.device(device), torch.cuda.stream(stream):
        function()  # libraries allocate on their first call, which a graph may not do
        was_collecting = gc.isenabled()
        gc.disable()  # the collector might free another graph, which would spoil this one
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                result = function()
        finally:
            if was_collecting:
                gc.enable()
    torch.cuda.current_stream(device).wait_stream(stream)

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class StaticCache:
    """Returns all its positions at every step; the causal mask covers those not yet written."""

    def __init__(self, stored: Tensor, position: Tensor) -> None:
        self.keys, self.values, self.position = stored[0], stored[1], position

    def positions(self, new_tokens: int) -> tuple[int, Tensor]:
        return self.keys.shape[2], self.position[None]

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        self.keys.index_copy_(2, self.position, keys)
        self.values.index_copy_(2, self.position, values)
        return self.keys, self.values


class StaticStep:
    """A decoder step of one shape, with the tensors that it reads and writes."""

    def __init__(self, model: T5, shape: Shape) -> None:
        config, like = model.config, model.embedding.weight
        self.model, self.shape = model, shape

        def keys_and_values(length: int) -> Tensor:
            return like.new_zeros(config.decoder_layers, 2, shape.beams, config.heads, length, config.d_head)

        self.source, self.target = keys_and_values(shape.source), keys_and_values(shape.target)
        self.source_bias = like.new_zeros(1, 1, 1, shape.source)
        self.position = like.new_zeros(1, dtype=torch.long)
        self.tokens = tokens = like.new_zeros(shape.beams, 1, dtype=torch.long)

        source = Source([KeysValues(*layer) for layer in self.source], self.source_bias)
        caches = [StaticCache(layer, self.position) for layer in self.target]
        # The function must not refer to self: in a cycle, the graph would outlive its last use.
        self.replay = capture(lambda: model.decode(tokens, source, caches), like.device)

    def begin(self, source: Source) -> None:
        length = source.bias.shape[-1]
        self.source[..., :length, :] = torch.stack([torch.stack(memory) for memory in source.memories])
        is_real = torch.arange(self.shape.source, device=self.source.device) < length
        self.source_bias.copy_(apply_mask(torch.zeros_like(self.source_bias), is_real[None]))
        self.position.zero_()

    def run(self, tokens: list[int]) -> Tensor:
        self.tokens[: len(tokens), 0] = torch.tensor(tokens)
        hidden = self.replay()
        self.position += 1
        return hidden[: len(tokens), 0]

    def equals_plain_steps(self) -> bool:
        """Whether the first replays give what the model gives without a graph or a cache."""
        tokens = [START, END, START]
        ids, mask = pad([tokens], self.tokens.device)
        self.begin(source := self.model.encode(ids, mask))
        replayed = torch.cat([self.run([token]).clone() for token in tokens])
        expected = self.model.decode(ids, source)[0]
        return bool((replayed - expected).norm() <= 0.02 * expected.norm())  # bf16 rounds by the shape


class Graphs:
    """The captured steps that are not in use. A decoder takes one out, so threads never share it."""

    def __init__(self, model: T5) -> None:
        self.model = model
        self.idle: dict[Shape, StaticStep] = {}
        self.failed = False

    @torch.inference_mode()
    def take(self, shape: Shape) -> StaticStep | None:
        """None if graphs do not work here."""
        if self.failed:
            return None
        with capturing:
            if step := self.idle.pop(shape, None):
                return step
        try:
            if (step := StaticStep(self.model, shape)).equals_plain_steps():
                return step
            reason = "its results differ"
        except torch.OutOfMemoryError:
            self.clear()
            return None
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
        self.failed = True
        warnings.warn(f"a CUDA graph failed ({reason}); decoding without graphs", MinnlpWarning, stacklevel=2)
        return None

    def put_back(self, step: StaticStep) -> None:
        with capturing:
            self.idle[step.shape] = step
            if len(self.idle) > MOST_GRAPHS:
                del self.idle[next(iter(self.idle))]  # the one that has waited longest

    def clear(self) -> None:
        with capturing:
            self.idle.clear()


class GraphDecoder:
    """Decodes one search, and then puts its step back."""

    start = START

    def __init__(self, graphs: Graphs, step: StaticStep) -> None:
        self.graphs, self.static, self.head = graphs, step, Head(step.model.head)

    def admit(self, waiting: Sequence[Search]) -> int:
        (search,) = waiting
        self.static.begin(self.static.model.encode(*pad([search.source], self.static.tokens.device)))
        return 1

    def step(self, tokens: list[int]) -> Tensor:
        return self.static.run(tokens)

    def keep(self, rows: list[int]) -> None:
        if rows:
            self.static.target[:, :, : len(rows)] = self.static.target[:, :, rows]
        else:
            self.graphs.put_back(self.static)
