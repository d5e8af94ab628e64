"""Runs the encoder alone over many texts, in batches of like length so that little is padding."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from minnlp.fast.batching import sorted_batches
from minnlp.fast.precision import without_autocast
from minnlp.fast.threads import in_threads
from minnlp.t5.batch import pad
from minnlp.t5.hooks import padding_allowed
from minnlp.t5.model import T5
from minnlp.t5.pieces import NO_SPAN, Pieces, SpanMeans, windows_of

CPU_TOKENS, GPU_TOKENS = 1024, 16_384  # in a batch; on a CPU, larger ones fall out of the cache
PADDING_SHARE = 0.03  # of those; more padding would cost more than starting another batch does


def span_vectors(model: T5, batch: Sequence[Pieces], threads: int = 1) -> Tensor:
    """[spans, d_model]: the mean of the encoder's states over each span, without gradients."""
    device = model.embedding.weight.device
    means = SpanMeans(batch, model.config.d_model, device)
    batches = list(window_batches(windows_of(batch), CPU_TOKENS if device.type == "cpu" else GPU_TOKENS))
    threads = max(1, min(threads, len(batches)))
    runs = [(encode_padded(model, each) for each in batches[thread::threads]) for thread in range(threads)]
    for states, span_ids in in_threads(runs):
        means.add(states, span_ids)
    return means.result()


def window_batches(windows: Sequence[Pieces], tokens: int) -> Iterator[list[Pieces]]:
    may_pad, most_padding = padding_allowed.get(), PADDING_SHARE * tokens
    return sorted_batches(windows, lambda window: len(window.ids), tokens, may_pad, most_padding)


@torch.no_grad()
@without_autocast()
def encode_padded(model: T5, windows: Sequence[Pieces]) -> tuple[Tensor, Tensor]:
    """The states [windows, longest, d_model], and the span of each."""
    device = model.embedding.weight.device
    ids, mask = pad([window.ids.tolist() for window in windows], device)
    span_ids, _ = pad([window.span_ids.tolist() for window in windows], device)
    return model.encoder_states(ids, mask), span_ids.where(mask, NO_SPAN)
