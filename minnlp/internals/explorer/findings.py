"""Runs the model on one prompt, and keeps what the page and the figures show."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from minnlp.decoding.settings import Settings
from minnlp.errors import MinnlpError, MinnlpWarning, require
from minnlp.internals.explorer.labels import START_LABEL, Labeller
from minnlp.internals.explorer.tree import Node, search_tree
from minnlp.internals.lenses import decoder_lens, logit_lens
from minnlp.internals.trace import Trace
from minnlp.t5.model import PositionBias

if TYPE_CHECKING:
    from minnlp.api import Pipeline
# The page grows with the square of the length, and the tree with the beams.
MAX_TOKENS = 256  # of the prompt, and of the output
MAX_BEAMS = 16
CANDIDATES = 8
GUESSES = 4
TRACED = ["*.pattern", "logits", "decoder.embedding", "decoder.*.after_feed_forward"]


class Patterns(NamedTuple):
    weights: Tensor  # [layers, heads, queries, keys]
    queries: list[str]
    keys: list[str]

    def clearest_head(self) -> tuple[int, int]:
        """The layer and head that attend sharply to the most different tokens, as one that aligns does.

        Only the upper layers compete: the lower ones follow the token just written, and so seem a step late.
        """
        layers, heads = self.weights.shape[:2]
        coverage = self.weights.amax(2).sum(2)
        coverage[: layers // 2] = 0
        return divmod(int(coverage.argmax()), heads)


class Option(NamedTuple):
    label: str
    probability: float
    rank: int  # from 1
    chosen: bool


class LensLayer(NamedTuple):
    name: str
    guesses: list[list[tuple[str, float]]]  # at each step, the likeliest tokens
    chosen: list[float]  # at each step, the probability of the token that was output


class Reading(NamedTuple):
    name: str
    text: str


class BiasCurves(NamedTuple):
    offsets: list[int]  # the key's position minus the query's
    buckets: list[int]
    biases: list[list[float]]  # [heads][offsets]
    limits: tuple[float, float]  # of the axis. The last bucket, for all far keys, can lie way outside


@dataclass(frozen=True, eq=False)
class Findings:
    settings: Settings
    text: str
    finished: bool  # False if the limit on its length cut the output off
    output: list[str]  # a label for each token
    attention: dict[str, Patterns]
    candidates: list[list[Option]]
    search: list[list[Node]]
    logit_lens: list[LensLayer]
    decoder_lens: list[Reading]
    positions: dict[str, BiasCurves]


def investigate(t5: "Pipeline", prompt: str, **settings: Any) -> Findings:
    settings |= {"max_new_tokens": output_limit(t5, prompt, t5.settings(**settings))}
    settings |= {"raw": False}  # raw text leaves out <unk>, and so would not match the tokens on the page
    chosen, model = t5.settings(**settings), t5.read_only_model
    traced, label = t5.trace(prompt, TRACED, **settings), Labeller(t5)
    finished = t5.is_end(traced.ids[-1], chosen)
    if not finished:
        note = f"the output was cut off at {len(traced.ids)} tokens; max_new_tokens can go up to {MAX_TOKENS}"
        warnings.warn(note, MinnlpWarning, stacklevel=3)
    return Findings(
        settings=chosen,
        text=traced.text,
        finished=finished,
        output=label.each(traced.ids),
        attention=attention_patterns(traced, label),
        candidates=[options(*step, label) for step in zip(traced["logits"], traced.ids, strict=True)],
        search=search_tree(traced, chosen, label),
        logit_lens=lens_layers(t5, traced, label),
        decoder_lens=readings(t5, traced, finished, settings),
        positions={
            "encoder": bias_curves(model.encoder.position_bias),
            "decoder": bias_curves(model.decoder.position_bias),
        },
    )


def output_limit(t5: "Pipeline", prompt: str, settings: Settings) -> int:
    """How long the output may be. What is too large for a page is refused here, before any work."""
    asked = max(settings.max_new_tokens or 0, settings.min_new_tokens)
    require(
        {
            "a page shows one prompt: give it as a string": isinstance(prompt, str),
            f"a page shows at most {MAX_BEAMS} beams": settings.beams <= MAX_BEAMS,
            f"a page shows at most {MAX_TOKENS} new tokens": asked <= MAX_TOKENS,
        }
    )
    length = len(t5.tokenizer.encode(prompt))
    if length > MAX_TOKENS:
        raise MinnlpError(
            f"the prompt has {length:,} tokens, and a page shows at most {MAX_TOKENS}; give one sentence"
        )
    return min(settings.limit(length), MAX_TOKENS)


def attention_patterns(traced: Trace, label: Labeller) -> dict[str, Patterns]:
    """A decoder's query is named after the token that it predicts, and its key after the one that it read."""
    source, output = label.each(traced.source_ids), label.each(traced.ids)
    written = [START_LABEL, *output[:-1]]
    return {
        "cross": Patterns(traced.stack("decoder.*.cross_attention.pattern").float(), output, source),
        "encoder": Patterns(traced.stack("encoder.*.self_attention.pattern").float(), source, source),
        "decoder": Patterns(traced.stack("decoder.*.self_attention.pattern").float(), output, written),
    }


def options(logits: Tensor, chosen: int, label: Labeller) -> list[Option]:
    """The likeliest tokens. The chosen one takes the last place if it is not among them."""
    probabilities = logits.float().softmax(-1)
    ids = probabilities.topk(min(CANDIDATES, len(logits))).indices.tolist()
    if chosen not in ids:
        ids[-1] = chosen
    return [
        Option(label(id), float(probabilities[id]), int((logits > logits[id]).sum()) + 1, id == chosen)
        for id in ids
    ]


def lens_layers(t5: "Pipeline", traced: Trace, label: Labeller) -> list[LensLayer]:
    lens, layers = logit_lens(t5, traced, GUESSES), []
    for index, name in enumerate(lens.layers):
        steps = zip(lens.ids[index].tolist(), lens.probabilities[index].tolist(), strict=True)
        guesses = [list(zip(label.each(ids), probabilities, strict=True)) for ids, probabilities in steps]
        layers.append(LensLayer(name, guesses, lens.chosen[index].tolist()))
    return layers


def readings(t5: "Pipeline", traced: Trace, finished: bool, settings: dict[str, Any]) -> list[Reading]:
    # From the lowest layers the decoder goes round in circles, which is not worth waiting for.
    limit = min(settings["max_new_tokens"], len(traced.ids) * 3 // 2 + 8)
    outputs = decoder_lens(t5, traced.prompt, **settings | {"max_new_tokens": limit})
    *lower, top = outputs
    return [
        *(reading(name, outputs[name].text, outputs[name].finished) for name in lower),
        reading(top, traced.text, finished),  # the real output, which another limit or sample must not change
    ]


def reading(name: str, text: str, finished: bool) -> Reading:
    return Reading(name, text if finished else f"{text} …")


def bias_curves(bias: PositionBias) -> BiasCurves:
    reach, table = bias.max_distance, bias.table.weight.detach().cpu()
    offsets = torch.arange(-reach, 1 if bias.causal else reach + 1)
    buckets = bias.bucket(offsets)
    near = table[buckets[offsets.abs() <= reach // 2]]
    limits = float(near.min()) - 1, float(near.max()) + 1
    return BiasCurves(offsets.tolist(), buckets.tolist(), table[buckets].T.tolist(), limits)
