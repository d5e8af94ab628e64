"""An experiment is some prompts, their targets and a metric. Here it is measured and differentiated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.fast.precision import without_autocast
from minnlp.internals.examples import Example
from minnlp.internals.metrics import Metric, MetricLike, Score, as_metric, exact_ids
from minnlp.internals.names import Globs, all_names, select
from minnlp.internals.positions import is_collection
from minnlp.internals.runs import Batch, frozen_model, in_batches
from minnlp.internals.trace import Trace
from minnlp.internals.tracing import check_memory
from minnlp.t5.model import T5
from minnlp.t5.prompts import Prompt, is_one_prompt

if TYPE_CHECKING:
    from minnlp.api import Pipeline
Prompts = Prompt | Iterable[Prompt]


class Experiment:
    def __init__(self, t5: "Pipeline", prompts: Any, targets: Any, metric: MetricLike) -> None:
        require({"give the prompts, and not their traces": not isinstance(prompts, Trace)})
        is_target = targets is None or isinstance(targets, str | int) or is_collection(targets)
        require({"after the prompts comes the target; give edit= and metric= by keyword": is_target})
        prompts = prompts if hasattr(prompts, "shape") or not is_collection(prompts) else list(prompts)
        self.t5, self.metric, self.is_single = t5, as_metric(metric), is_one_prompt(prompts)
        sources = t5.encode_all([prompts] if self.is_single else prompts)
        require({"give at least one prompt": bool(sources)})
        examples = [Example(ids, (), t5.pieces, number, len(sources)) for number, ids in enumerate(sources)]
        found = self.default_targets(examples) if targets is None else self.encode(targets, len(examples))
        self.examples = [replace(each, target=ids) for each, ids in zip(examples, found, strict=True)]
        self.tokens = sum(map(len, sources))

    def encode(self, targets: Any, count: int) -> list[list[int]]:
        """One text serves all the prompts. A list of ids does not, as it may be meant as one for each."""
        targets = [targets] * count if self.is_single or isinstance(targets, str | int) else list(targets)
        require({f"give one text, or a list of {count} targets, one per prompt": len(targets) == count})
        return [exact_ids(self.t5, each, f"target {number}") for number, each in enumerate(targets, 1)]

    def default_targets(self, examples: list[Example]) -> list[Any]:
        targets = [self.metric.default_target(self.t5, example) for example in examples]
        if None not in targets:
            return targets
        return [output.ids for output in self.t5.generate([example.source for example in examples])]

    def batches(self) -> Iterator[tuple[list[int], Batch, Score]]:
        """Each with the numbers of its examples. A metric that fits some example badly fails at once."""
        batches = [(batch, self.metric.scorer(batch)) for batch in in_batches(self.t5, self.examples)]
        for batch, score in batches:
            yield [example.number for example in batch.examples], batch, score


@without_autocast()
def measure(
    t5: "Pipeline",
    prompts: Prompts,
    target: Prompts | None = None,
    metric: MetricLike = None,
    differentiable: bool = False,
) -> Tensor:
    """The metric of each prompt under the edits in force: [prompts], or one number for a single prompt.

    `target` and `metric` are those of `sweep`. If `differentiable`, gradients flow from the result to the
    tensors in the edits, such as a steering vector, and not to the model's weights.
    """
    experiment = Experiment(t5, prompts, target, metric)
    hint = "kl_divergence needs a reference here, since a run does not diverge from itself"
    require({hint: experiment.metric.has_gradient})
    model = frozen_model(t5) if differentiable else t5.hooked_model(experiment.tokens)
    found: dict[int, Tensor] = {}
    with torch.set_grad_enabled(differentiable):
        for numbers, batch, score in experiment.batches():
            outputs = batch.run(model)
            found |= zip(numbers, score(outputs, outputs), strict=True)
        values = torch.stack([found[number] for number in sorted(found)]).cpu()
        return values[0] if experiment.is_single else values


@torch.enable_grad()
def differentiate(
    model: T5, batch: Batch, score: Score, names: Sequence[str]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The named values [rows, ...] and the score's gradients for them, from one pass forward and back."""
    nothing, values = torch.zeros((), device=batch.t5.device, requires_grad=True), {}

    def watch(name: str, x: Tensor, start: int) -> Tensor:
        values[name] = batch.every_row(x) + nothing  # which makes autograd follow it
        return values[name]

    outputs = batch.run(model, {name: partial(watch, name) for name in names})
    outputs = replace(outputs, states=outputs.states + nothing)  # even if an edit has cut every path
    total = gradable(score(outputs, outputs)).sum()  # rows do not affect each other
    found = torch.autograd.grad(total, list(values.values()), materialize_grads=True)
    detached = {name: value.detach() for name, value in values.items()}
    return detached, dict(zip(values, found, strict=True))


def gradable(scores: Tensor) -> Tensor:
    require({"this metric has no gradient; compute it from the logits with torch": scores.requires_grad})
    return scores


def check_gradient(metric: Metric) -> None:
    hint = "the divergence from the plain run has no gradient; give kl_divergence a reference trace"
    require({hint: metric.has_gradient})


@torch.inference_mode(False)
@without_autocast()
def metric_gradients(
    t5: "Pipeline", prompts: Prompts, names: Globs, target: Prompts | None = None, metric: MetricLike = None
) -> Any:
    """The gradient of a metric with respect to any named values, under the edits in force.

    It is a dict from names to tensors with the shapes that a trace has, or a list with a dict per prompt.
    `target` and `metric` are those of `sweep`.
    """
    experiment, config = Experiment(t5, prompts, target, metric), t5.read_only_model.config
    check_gradient(experiment.metric)
    names, examples = select(names, all_names(config)), experiment.examples
    check_memory(config, names, [len(e.source) for e in examples], [len(e.target) for e in examples], beams=1)
    model, found = frozen_model(t5), {}
    for _, batch, score in experiment.batches():
        _, gradients = differentiate(model, batch, score, names)
        for row, example in enumerate(batch.examples):
            own = {name: gradients[name][row][example.unpadded(name)] for name in names}
            found[example.number] = {name: each.to("cpu", copy=True) for name, each in own.items()}
    return found[0] if experiment.is_single else [found[number] for number in sorted(found)]
