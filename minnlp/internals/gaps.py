"""The scale of a normalised sweep: how far each donor's metric lies from its receiver's."""

from contextvars import Context
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from minnlp.errors import UsageError, require
from minnlp.internals.edits import Edit, as_traced
from minnlp.internals.examples import Example, own
from minnlp.internals.experiments import Experiment
from minnlp.internals.patching import Patch
from minnlp.internals.runs import Batch, Outputs, in_batches
from minnlp.internals.trace import Trace, check_trace

if TYPE_CHECKING:
    from minnlp.api import Pipeline
SMALLEST_GAP = 1e-4  # below it lies rounding


def gaps_to_donors(experiment: Experiment, edit: Edit) -> Tensor:
    """[examples]: the metric when the donor's prompt reads the example's target, less the example's own."""
    t5, examples = experiment.t5, experiment.examples
    donors = [own(edit.donors, example) for example in examples] if isinstance(edit, Patch) else []
    are_traces = bool(donors) and all(isinstance(donor, Trace) for donor in donors)
    require({"normalize needs a patch whose donors are traces, since they set the scale": are_traces})
    for donor in donors:
        check_trace(donor, t5.read_only_model.config)

    gaps, is_edited = torch.empty(len(examples)), any(donor.edited for donor in donors)
    for batch in (Batch(t5, [each]) for each in examples) if is_edited else in_batches(t5, examples):
        numbers, score = [example.number for example in batch.examples], experiment.metric.scorer(batch)
        plain = batch.run(t5.hooked_model(experiment.tokens))
        # A new context has none of the edits that are in force now, as the donors had none.
        outputs = Context().run(run_donors, t5, [donors[number] for number in numbers], batch)
        gaps[numbers] = (score(outputs, plain) - score(plain, plain)).to(gaps)
    if (smallest := gaps.abs().min(0)).values < SMALLEST_GAP:
        raise UsageError(
            f"prompt {int(smallest.indices) + 1} and its donor have the same metric, so there is no gap to "
            "normalize by; leave that pair out"
        )
    return gaps


@torch.no_grad()
def run_donors(t5: "Pipeline", donors: list[Trace], receivers: Batch) -> Outputs:
    """A donor that was made under edits comes alone, and runs under them again."""
    with as_traced(t5, donors[0]) as first:
        pairs = zip(donors, receivers.examples, strict=True)
        examples: list[Example] = [replace(first, source=d.source_ids, target=r.target) for d, r in pairs]
        return Batch(t5, examples).run(t5.hooked_model(0))
