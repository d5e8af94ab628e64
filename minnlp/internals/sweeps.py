"""Making one edit in many places, one place at a time, to find where it matters."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from minnlp.errors import require
from minnlp.fast.precision import without_autocast
from minnlp.internals.columns import Columns, columns_of
from minnlp.internals.edits import Edit, Indices, checked, edit_rows, zero
from minnlp.internals.examples import Rows
from minnlp.internals.experiments import Experiment, Prompts, check_gradient, differentiate
from minnlp.internals.gaps import gaps_to_donors
from minnlp.internals.grid import Grid
from minnlp.internals.metrics import MetricLike, Score
from minnlp.internals.names import Globs
from minnlp.internals.paths import Paths
from minnlp.internals.replay import Replay
from minnlp.internals.runs import Batch, Outputs, frozen_model
from minnlp.t5.model import T5

if TYPE_CHECKING:
    from minnlp.api import Pipeline
EVERY_HEAD = zero("*.mixed")


@torch.inference_mode(False)
@torch.no_grad()
@without_autocast()
def sweep(
    t5: "Pipeline",
    prompt: Prompts,
    target: Prompts | None = None,
    edit: Edit = EVERY_HEAD,
    by: str = "heads",
    *,
    metric: MetricLike = None,
    normalize: bool = False,
    method: str = "exact",
    through: Globs | None = None,
    through_heads: Indices = None,
) -> Grid:
    """How a metric changes when the edit is made at one name and one head, position or neuron.

    The grid has a row for each name. Its `values` are the means over the prompts, and its `examples` hold
    each prompt's own values.

    Args:
        t5: The model.
        prompt: One prompt, or a list of them.
        target: The output that the decoder reads, or a list with one per prompt. A text gets no end token
            unless it ends in `</s>`. By default the metric supplies it, or it is the model's own output.
        edit: The default zeroes every head.
        by: `"heads"`, `"positions"`, `"neurons"`, or `"names"` for the whole of each value.
        metric: `logit_diff(...)`, `log_probability()`, which is the default, or `kl_divergence()`. It may
            also be any function from one prompt's logits [target, vocabulary] to a number.
        normalize: For a patch, divide each change by the donor's metric less the prompt's, so that 1 is
            the whole way to the donor.
        method: `"gradient"` is attribution patching. It estimates all the changes from one backward pass.
        through: For path patching, the values through which alone the edit may act, such as `"logits"`.
        through_heads: The heads of `through`, if not all.
    """
    require({f"method is 'exact' or 'gradient', not {method!r}": method in ("exact", "gradient")})
    require({"path patching has no gradient method": through is None or method == "exact"})
    require({"through_heads needs the names in `through`": through is not None or through_heads is None})
    config = t5.read_only_model.config
    names = checked(edit).select(config)
    paths = None if through is None else Paths(config, through, through_heads)
    experiment = Experiment(t5, prompt, target, metric)
    plan = Plan(edit, names, columns_of(edit, by, config, experiment.examples))
    if method == "gradient":
        check_gradient(experiment.metric)
        run = partial(plan.estimate, frozen_model(t5))
    else:
        tokens = experiment.tokens * len(names) * len(plan.columns.labels)
        run = partial(plan.run, t5.hooked_model(tokens), paths)

    changes = torch.empty(len(experiment.examples), len(names), len(plan.columns.labels))
    gaps = gaps_to_donors(experiment, edit) if normalize else torch.ones(len(changes))
    for numbers, batch, score in experiment.batches():
        changes[numbers] = run(batch, score).to(changes) / gaps[numbers, None, None]
    missing = plan.columns.missing()[:, None].expand_as(changes)
    changes = changes.masked_fill(missing, 0)
    title = f"{'share of the gap' if normalize else 'change'} in the {experiment.metric.title}"
    title = f"estimated {title}" if method == "gradient" else title
    means = changes.sum(0) / (~missing).sum(0)
    return Grid(means, names, plan.columns.labels, title, changes.masked_fill(missing, torch.nan))


@dataclass
class Plan:
    """Both methods give the changes in a batch's metric, [examples, names, columns]."""

    edit: Edit
    names: list[str]
    columns: Columns

    def run(self, model: T5, paths: Paths | None, batch: Batch, score: Score) -> Tensor:
        with closing(Replay(model, batch, paths.recorders() if paths else None)) as replay:
            scores = [self.run_name(replay, paths, score, name) for name in self.names]
            return (torch.stack(scores) - score(replay.plain, replay.plain)).permute(2, 0, 1)

    def run_name(self, replay: Replay, paths: Paths | None, score: Score, name: str) -> Tensor:
        """[columns, examples]. Each column edits its own copy of the batch, and several run at once."""
        batch, edited, chosen = replay.batch, None, None

        def hook(share: Tensor, x: Tensor, start: int) -> Tensor:
            nonlocal edited, chosen
            x = batch.every_row(x[: len(batch.examples)])  # up to here the copies are alike
            if edited is None or chosen is None:
                edited = edit_rows(self.edit, name, x, start, Rows(batch.examples))
                chosen = self.columns.chosen(name, x, batch.examples)
            return fan_out(x, edited, chosen[share], self.columns.dim(name))

        count, scores = len(self.columns.labels), []
        at_once = replay.most_copies([name, *(paths.receivers if paths else ())])
        run: Callable[..., Outputs] = partial(paths.run, replay) if paths else replay.run
        for share in torch.arange(count).tensor_split(-(-count // at_once)):
            scores.append(score(run({name: partial(hook, share)}, len(share)), replay.plain))
        return torch.cat(scores).view(count, -1)

    def estimate(self, model: T5, batch: Batch, score: Score) -> Tensor:
        values, gradients = differentiate(model, batch, score, self.names)
        changes = []
        for name in self.names:
            x, dim = values[name], self.columns.dim(name)
            edited = edit_rows(self.edit, name, x, 0, Rows(batch.examples))
            if name.endswith(("scores", "position_bias")):  # a masked score is -inf, and has no gradient
                edited = edited.where(gradients[name] != 0, 0)
                x = x.where(gradients[name] != 0, 0)
            effects = first_order_effects(x, edited, gradients[name], dim)
            chosen = self.columns.chosen(name, x, batch.examples)
            changes.append(torch.stack([(effects * column).sum(1) for column in chosen], dim=1))
        return torch.stack(changes, dim=1)


def fan_out(x: Tensor, edited: Tensor, chosen: Tensor, dim: int) -> Tensor:
    """A copy of x [rows, ...] for each mask in `chosen` [copies, rows, size], edited where that is true."""
    shape = [len(x) if axis == 0 else -1 if axis == dim else 1 for axis in range(x.dim())]
    return torch.cat([torch.where(mask.reshape(shape), edited, x) for mask in chosen])


def first_order_effects(x: Tensor, edited: Tensor, gradient: Tensor, dim: int) -> Tensor:
    """[rows, size]: how far the metric would move, were it linear, if one entry along `dim` were edited."""
    return ((edited - x) * gradient).movedim(dim, 1).flatten(2).sum(2)
