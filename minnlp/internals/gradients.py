"""How much each source token did for the log-probability of each output token, by gradients."""

import warnings
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from minnlp.errors import MinnlpWarning, require
from minnlp.fast.precision import without_autocast
from minnlp.internals.grid import Grid
from minnlp.internals.hooking import hooking
from minnlp.internals.trace import Trace, check_trace
from minnlp.t5.batch import shift_right, target_log_probabilities
from minnlp.t5.config import UNKNOWN
from minnlp.t5.model import T5

if TYPE_CHECKING:
    from minnlp.api import Pipeline
MOST_POINTS, MOST_TOKENS = 729, 256


class Line:
    """The straight line from a baseline (at 0) to the source's embeddings (at 1), with the output fixed."""

    def __init__(self, t5: "Pipeline", trace: Trace, baseline: Tensor) -> None:
        longest = max(len(trace.source_ids), len(trace.ids))  # each output token costs a backward pass
        require({f"gradients take up to {MOST_TOKENS} tokens, not {longest}": longest <= MOST_TOKENS})
        self.model, self.differentiable = t5.read_only_model, t5.differentiable_model()
        self.sources = torch.tensor([trace.source_ids], device=t5.device)
        self.targets = self.sources.new_tensor([trace.ids])
        self.baseline = baseline.detach()
        self.direction = embed(self.model, self.sources) - self.baseline

    def run(self, points: list[float]) -> tuple[Tensor, Tensor, Tensor]:
        """The embeddings, the decoder's states and the log-probabilities [points, target]."""
        model, places = self.differentiable, self.direction.new_tensor(points)[:, None, None]
        embeddings = (self.baseline + places * self.direction).requires_grad_()
        with hooking(self.model, {"encoder.embedding": lambda *_: embeddings}):
            source = model.encode(self.sources, torch.ones_like(self.sources))
        # An edit may cut the decoder off from the source. Adding nothing keeps them joined for autograd.
        hidden = model.decode(shift_right(self.targets), source) + 0 * embeddings[:, :1, :1]
        return embeddings, hidden, target_log_probabilities(model.logits(hidden), self.targets)

    @torch.no_grad()
    def height(self, point: float) -> Tensor:
        return self.run([point])[2][0]

    @torch.enable_grad()
    def slopes(self, points: list[float]) -> Tensor:
        """[points, target, source]: gradient · direction, the gain as one source token moves on."""
        embeddings, hidden, log_probabilities = self.run(points)
        # A token's probability reads only its own state, so one pass through the head serves them all.
        (hidden_gradients,) = torch.autograd.grad(log_probabilities.sum(), hidden)
        gradients = (
            torch.autograd.grad(hidden[:, token], embeddings, hidden_gradients[:, token], retain_graph=True)[
                0
            ]
            for token in range(hidden.shape[1])
        )
        return torch.stack([(gradient * self.direction).sum(-1) for gradient in gradients], dim=1)


def embed(model: T5, ids: Tensor) -> Tensor:
    """Embeddings [1, source, d_model], as any edits in force leave them."""
    return model.encoder.hook("embedding", model.embedding(ids)).detach()


@torch.inference_mode(False)
@without_autocast()
def gradient_times_input(t5: "Pipeline", trace: Trace) -> Grid:
    """Output tokens by source tokens: the gradient of the log-probability, dot each source embedding."""
    check_trace(trace, t5.read_only_model.config)
    slopes = Line(t5, trace, torch.zeros((), device=t5.device)).slopes([1.0])[0]
    return Grid(slopes.cpu(), trace.target_tokens, trace.source_tokens, "gradient × input")


class Interval(NamedTuple):
    middle: float
    width: float
    slopes: Tensor  # [target, source], at the middle


@torch.inference_mode(False)
@without_autocast()
def integrated_gradients(t5: "Pipeline", trace: Trace, tolerance: float = 0.05) -> Grid:
    """A row adds up to the rise in that token's log-probability from a sentence of unknown tokens to the
    real one (Sundararajan et al., 2017), within `tolerance` times the rise, or times 1 for a smaller rise.

    The rise is sudden, and evenly spaced points miss it. So the worst interval is cut in three.
    """
    check_trace(trace, t5.read_only_model.config)
    require({"tolerance must be above 0": tolerance > 0})
    # Zeros make a poor baseline, since the first norm undoes scaling; without its prefix, T5 is chaotic.
    blanked = [UNKNOWN if at in trace.sentence else id for at, id in enumerate(trace.source_ids)]
    line = Line(t5, trace, embed(t5.read_only_model, torch.tensor([blanked], device=t5.device)))
    height = cache(line.height)
    allowed = tolerance * (height(1.0) - height(0.0)).abs().clamp(min=1)

    def error(interval: Interval) -> Tensor:
        """For each output token, the estimate less the true rise, as a share of what is allowed."""
        start, end = (round(interval.middle + side * interval.width / 2, 12) for side in (-1, 1))
        return (interval.width * interval.slopes.sum(1) - (height(end) - height(start))) / allowed

    intervals = [Interval(0.5, 1.0, line.slopes([0.5])[0])]
    while (worst := float(torch.stack([error(each) for each in intervals]).sum(0).abs().max())) > 1:
        if len(intervals) == MOST_POINTS:
            message = f"integrated gradients miss the rise by {worst * tolerance:.2g} of it"
            warnings.warn(message, MinnlpWarning, stacklevel=2)
            break
        intervals.sort(key=lambda each: float(error(each).abs().max()))
        middle, width, slopes = intervals.pop()
        sides = [middle - width / 3, middle + width / 3]
        thirds = zip([middle, *sides], [slopes, *line.slopes(sides)], strict=True)
        intervals += [Interval(point, width / 3, its_slopes) for point, its_slopes in thirds]
    shares = torch.stack([each.width * each.slopes for each in intervals]).sum(0)
    return Grid(shares.cpu(), trace.target_tokens, trace.source_tokens, "integrated gradients")
