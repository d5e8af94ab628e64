"""How much each source token did for each output token's log-probability, or for a metric, by gradients."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from minnlp.errors import MinnlpWarning, require
from minnlp.fast.precision import without_autocast
from minnlp.internals.edits import as_traced
from minnlp.internals.examples import Example, Rows, reading
from minnlp.internals.experiments import check_gradient, gradable
from minnlp.internals.grid import Grid
from minnlp.internals.metrics import MetricLike, as_metric
from minnlp.internals.runs import Batch
from minnlp.internals.trace import Trace, check_trace
from minnlp.t5.config import UNKNOWN

if TYPE_CHECKING:
    from minnlp.api import Pipeline
MOST_POINTS, MOST_TOKENS = 729, 256


class Line:
    """The straight line from a baseline (at 0) to the source's embeddings (at 1), with the output fixed.

    Along it are measured some scores: each output token's log-probability, or else the one metric.
    """

    def __init__(self, t5: "Pipeline", example: Example, baseline: Tensor, metric: MetricLike = None) -> None:
        longest = max(len(example.source), len(example.target))  # each output token costs a backward pass
        require({f"gradients take up to {MOST_TOKENS} tokens, not {longest}": longest <= MOST_TOKENS})
        self.model, self.batch = t5.differentiable_model(), Batch(t5, [example])
        self.baseline = baseline.detach()
        self.direction = embed(t5, example, example.source) - self.baseline
        check_gradient(chosen := as_metric(metric))
        self.score = None if metric is None else chosen.scorer(self.batch)

    def run(self, points: list[float]) -> tuple[Tensor, Tensor, Tensor]:
        """The embeddings, the decoder's states and the scores [points, scores]."""
        places = self.direction.new_tensor(points)[:, None, None]
        embeddings = (self.baseline + places * self.direction).requires_grad_()
        outputs = self.batch.run(self.model, {"encoder.embedding": lambda *_: embeddings}, len(points))
        # An edit may cut the decoder off from the source. Adding nothing keeps them joined for autograd.
        outputs = replace(outputs, states=outputs.states + 0 * embeddings[:, :1, :1])
        if self.score:
            return embeddings, outputs.states, self.score(outputs, outputs)[:, None]
        return embeddings, outputs.states, outputs.target_log_probabilities(outputs.is_real)

    @torch.no_grad()
    def height(self, point: float) -> Tensor:
        return self.run([point])[2][0]

    @torch.enable_grad()
    def slopes(self, points: list[float]) -> Tensor:
        """[points, scores, source]: gradient · direction, the gain as one source token moves on."""
        embeddings, states, scores = self.run(points)
        # A token's probability reads only its own state, so one pass through the head serves them all.
        (state_gradients,) = torch.autograd.grad(gradable(scores).sum(), states)
        reads = [slice(None)] if self.score else range(states.shape[1])
        gradients = (
            torch.autograd.grad(states[:, at], embeddings, state_gradients[:, at], retain_graph=True)[0]
            for at in reads
        )
        return torch.stack([(gradient * self.direction).sum(-1) for gradient in gradients], dim=1)


def embed(t5: "Pipeline", example: Example, ids: Sequence[int]) -> Tensor:
    """Embeddings [1, source, d_model] of ids in the example's place, as any edits in force leave them."""
    model = t5.read_only_model
    with reading(Rows([example])):
        return model.encoder.hook(
            "embedding", model.embedding(torch.tensor([ids], device=t5.device))
        ).detach()


def score_labels(trace: Trace, metric: MetricLike) -> list[str]:
    return trace.target_tokens if metric is None else [as_metric(metric).title]


@torch.inference_mode(False)
@without_autocast()
def gradient_times_input(t5: "Pipeline", trace: Trace, metric: MetricLike = None) -> Grid:
    """Output tokens by source tokens: the gradient of the log-probability, dot each source embedding.

    With a `metric`, there is one row, for that. A trace that was made under edits is analysed under them.
    """
    check_trace(trace, t5.read_only_model.config)
    with as_traced(t5, trace) as example:
        slopes = Line(t5, example, torch.zeros((), device=t5.device), metric).slopes([1.0])[0]
    return Grid(slopes.cpu(), score_labels(trace, metric), trace.source_tokens, "gradient × input")


class Interval(NamedTuple):
    middle: float
    width: float
    slopes: Tensor  # [scores, source], at the middle


@torch.inference_mode(False)
@without_autocast()
def integrated_gradients(
    t5: "Pipeline", trace: Trace, tolerance: float = 0.05, metric: MetricLike = None
) -> Grid:
    """A row adds up to the rise in that token's log-probability from a sentence of unknown tokens to the
    real one (Sundararajan et al., 2017), within `tolerance` times the rise, or times 1 for a smaller rise.

    With a `metric`, there is one row, for that. A trace that was made under edits is analysed under them.
    """
    check_trace(trace, t5.read_only_model.config)
    require({"tolerance must be above 0": tolerance > 0})
    with as_traced(t5, trace) as example:
        # Zeros make a poor baseline, since the first norm undoes scaling; without its prefix, T5 is chaotic.
        blanked = [UNKNOWN if at in trace.sentence else id for at, id in enumerate(trace.source_ids)]
        baseline = embed(t5, example, blanked)
        shares = integrate(Line(t5, example, baseline, metric), tolerance)
    return Grid(shares.cpu(), score_labels(trace, metric), trace.source_tokens, "integrated gradients")


def integrate(line: Line, tolerance: float) -> Tensor:
    """The rise is sudden, and evenly spaced points miss it. So the worst interval is cut in three."""
    height = cache(line.height)
    allowed = tolerance * (height(1.0) - height(0.0)).abs().clamp(min=1)

    def error(interval: Interval) -> Tensor:
        """For each score, the estimate less the true rise, as a share of what is allowed."""
        start, end = (round(interval.middle + side * interval.width / 2, 12) for side in (-1, 1))
        return (interval.width * interval.slopes.sum(1) - (height(end) - height(start))) / allowed

    intervals = [Interval(0.5, 1.0, line.slopes([0.5])[0])]
    while (worst := float(torch.stack([error(each) for each in intervals]).sum(0).abs().max())) > 1:
        if len(intervals) == MOST_POINTS:
            message = f"integrated gradients miss the rise by {worst * tolerance:.2g} of it"
            warnings.warn(message, MinnlpWarning, stacklevel=3)
            break
        intervals.sort(key=lambda each: float(error(each).abs().max()))
        middle, width, slopes = intervals.pop()
        sides = [middle - width / 3, middle + width / 3]
        thirds = zip([middle, *sides], [slopes, *line.slopes(sides)], strict=True)
        intervals += [Interval(point, width / 3, its_slopes) for point, its_slopes in thirds]
    return torch.stack([each.width * each.slopes for each in intervals]).sum(0)
