"""Reading the residual stream as tokens: what a model would say if it stopped early, and who said it."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import torch
from torch import Tensor

from minnlp.decoding import scheduler
from minnlp.decoding.outputs import Output
from minnlp.errors import require
from minnlp.fast.precision import without_autocast
from minnlp.internals.examples import Example
from minnlp.internals.experiments import check_gradient, gradable
from minnlp.internals.grid import Grid
from minnlp.internals.hooking import hooking
from minnlp.internals.metrics import MetricLike, as_metric
from minnlp.internals.names import all_names, select
from minnlp.internals.runs import Batch, Outputs
from minnlp.internals.trace import Trace, check_trace
from minnlp.t5.cached_decoder import PlainDecoder
from minnlp.t5.model import T5
from minnlp.t5.prompts import Prompt, is_one_prompt

if TYPE_CHECKING:
    from minnlp.api import Pipeline
TOKENS_AT_ONCE = 256  # of source, in each depth of the DecoderLens


@dataclass(frozen=True, eq=False, repr=False)
class Lens:
    """What `logit_lens` reads at each layer. It prints as a table of the likeliest tokens."""

    layers: list[str]
    ids: Tensor  # [layers, target, k]: the likeliest tokens
    probabilities: Tensor  # [layers, target, k]
    chosen: Tensor  # [layers, target]: the probability of the token that was output
    tokens: list[list[str]]  # [layers][target]: the likeliest, spelt out

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.tokens, strict=True)]
        rows = (" ".join(map(str.ljust, row, widths)).rstrip() for row in self.tokens)
        return "\n".join(f"{layer:<10}{row}" for layer, row in zip(self.layers, rows, strict=True))


def stream_between_layers(t5: "Pipeline", stack: str) -> dict[str, str]:
    """The name of the residual stream below the first layer and above each, by a short label."""
    names = select(f"{stack}.*.after_feed_forward", all_names(t5.read_only_model.config))
    return {"embedding": f"{stack}.embedding"} | {f"layer {layer}": name for layer, name in enumerate(names)}


def final_gain(model: T5, stream: Tensor) -> Tensor:
    """What the decoder multiplies this residual stream [target, d_model] by, on its way to the head."""
    norm = model.decoder.norm
    return norm.scale(stream) * norm.weight * model.decoder.output_scale


def read_stream(model: T5, stream: Tensor) -> Tensor:
    """The next token's probabilities [target, vocabulary] if this were the stream after the last layer."""
    return model.head(stream * final_gain(model, stream)).softmax(-1)


def direct_shares(model: T5, parts: Tensor, ids: list[int]) -> Tensor:
    """Split the logit of each of the ids among parts [parts, target, d_model] that sum to the last stream.

    Once the final norm's divisor is known, the way from the stream to a logit is linear. [parts, target]
    """
    directions = model.head.weight[ids] * final_gain(model, parts.sum(0))  # [target, d_model]
    return torch.einsum("ptd,td->pt", parts, directions)


@torch.no_grad()
@without_autocast()
def logit_lens(t5: "Pipeline", trace: Trace, k: int = 5) -> Lens:
    """Read the decoder's residual stream after each layer with the final norm and the output head.

    If the model output something else, as under an edit of `decoder.normed`, a last row `output` shows that.
    """
    check_trace(trace, t5.read_only_model.config)
    model, streams = t5.hooked_model(0), stream_between_layers(t5, "decoder")
    ids = torch.tensor(trace.ids, device=t5.device)[:, None]
    layers, readings = [], []

    def add_row(layer: str, probabilities: Tensor) -> None:
        likeliest = probabilities.topk(min(k, probabilities.shape[1]))
        layers.append(layer)
        readings.append((likeliest.indices, likeliest.values, probabilities.gather(1, ids)[:, 0]))

    for layer, name in streams.items():
        add_row(layer, last := read_stream(model, trace[name].to(t5.device)))
    if "logits" in trace:
        output = trace["logits"].to(t5.device).softmax(-1)
        if not torch.allclose(output, last, atol=1e-4, rtol=1e-2):
            add_row("output", output)
    top_ids, top_probabilities, chosen = (torch.stack(part).cpu() for part in zip(*readings, strict=True))
    tokens = [t5.pieces(layer) for layer in top_ids[..., 0].tolist()]
    return Lens(layers, top_ids, top_probabilities, chosen, tokens)


@overload
def decoder_lens(t5: "Pipeline", prompts: Prompt, **settings: Any) -> dict[str, Output]: ...
@overload
def decoder_lens(t5: "Pipeline", prompts: Iterable[Prompt], **settings: Any) -> dict[str, list[Output]]: ...
@without_autocast()
def decoder_lens(t5: "Pipeline", prompts: Any, **settings: Any) -> dict[str, Any]:
    """Generate from each encoder layer in turn, as if it were the last (Langedijk et al., 2024)."""
    prompts = prompts if isinstance(prompts, str) else list(prompts)
    if is_one_prompt(prompts):
        return {layer: outputs[0] for layer, outputs in decoder_lens(t5, [prompts], **settings).items()}
    streams = stream_between_layers(t5, "encoder")
    chosen, sources = t5.settings(**settings), t5.encode_all(prompts)
    depths, held = len(streams), []

    def exit_early(x: Tensor, start: int) -> Tensor:
        """A prompt has a row for each depth. After the last layer, each row gets its own depth's stream."""
        held.append(x)
        if len(held) < depths:
            return x
        rows, by_depth = torch.arange(len(x)), torch.stack(held)
        held.clear()
        return by_depth[rows % depths, rows]

    at_once = max(1, TOKENS_AT_ONCE // (chosen.beams * max(map(len, sources), default=1)))
    model = t5.hooked_model(depths * sum(map(len, sources)))
    decoder = PlainDecoder(model, sys.maxsize, max_rows=at_once * depths * chosen.beams)
    numbers = [number for number in range(len(sources)) for _ in streams]
    with hooking(t5.read_only_model, dict.fromkeys(streams.values(), exit_early)):
        outputs = t5.complete(
            [sources[n] for n in numbers], chosen, numbers, run=partial(scheduler.run, decoder)
        )
    return {label: outputs[depth::depths] for depth, label in enumerate(streams)}


@torch.inference_mode(False)
@torch.no_grad()
@without_autocast()
def logit_attribution(t5: "Pipeline", trace: Trace, by: str = "heads", metric: MetricLike = None) -> Grid:
    """Each part's direct share in the logit of each output token. A column adds up to that logit.

    With a `metric`, there is one column, for that. It adds up to a `logit_diff`. Other metrics are not
    linear in the logits, so their shares are estimates from the gradient.
    """
    require({f"by is 'heads' or 'layers', not {by!r}": by in ("heads", "layers")})
    check_trace(trace, t5.read_only_model.config)
    model, parts = t5.read_only_model, {"decoder.embedding": trace["decoder.embedding"]}
    for name in select("decoder.*.output", all_names(model.config)):
        sublayer = name.removesuffix(".output")
        if by == "heads" and sublayer.endswith("attention"):
            parts |= {f"{sublayer}.{head}": part for head, part in enumerate(trace[f"{sublayer}.results"])}
        else:
            parts[sublayer] = trace[name]
    stream = trace[stream_between_layers(t5, "decoder").popitem()[1]]
    if (rest := stream - sum(parts.values())).norm() > 1e-4 * stream.norm():
        parts["edits"] = rest  # or what a lossy precision changed
    if metric is not None:
        return metric_shares(t5, trace, parts, metric)
    shares = direct_shares(model, torch.stack(list(parts.values())).to(t5.device), trace.ids).cpu()
    rows = dict(zip(parts, shares, strict=True))
    if "logits" in trace:  # an edit may also come after the stream
        logits = trace["logits"][range(len(trace.ids)), trace.ids]
        if not torch.allclose(shares.sum(0), logits, atol=1e-3, rtol=1e-4):
            rows["edits"] = rows.get("edits", 0) + logits - shares.sum(0)
    return Grid(
        torch.stack(list(rows.values())), list(rows), trace.target_tokens, "direct share in the logit"
    )


def metric_shares(t5: "Pipeline", trace: Trace, parts: dict[str, Tensor], metric: MetricLike) -> Grid:
    """As `direct_shares`, along the direction in which the metric grows."""
    check_gradient(chosen := as_metric(metric))
    model, stacked = t5.read_only_model, torch.stack(list(parts.values())).to(t5.device)
    batch = Batch(t5, [Example(trace.source_ids, trace.ids, t5.pieces, count=1)])
    score, gain = chosen.scorer(batch), final_gain(model, stacked.sum(0))

    def measure(logits: Tensor) -> Tensor:
        outputs = Outputs(*batch.targets, logits[None])
        return score(outputs, outputs)[0]

    with torch.enable_grad():
        stream = stacked.sum(0).requires_grad_()
        unedited = gradable(measure(model.head(stream * gain)))
        (direction,) = torch.autograd.grad(unedited, stream)
    rows = dict(zip(parts, torch.einsum("ptd,td->p", stacked, direction), strict=True))
    if "logits" in trace:  # an edit may also come after the stream
        real = measure(trace["logits"].to(t5.device))
        if not torch.allclose(real, unedited, atol=1e-3, rtol=1e-4):
            rows["edits"] = rows.get("edits", 0) + real - unedited
    return Grid(torch.stack(list(rows.values()))[:, None].cpu(), list(rows), [chosen.title], "direct share")
