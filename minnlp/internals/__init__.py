"""See and change everything inside T5, while it decodes. `t5.trace` and `t5.edit` are the ways in."""

from minnlp.internals.alignment import align
from minnlp.internals.edits import Edit, add, apply, mean, patch, zero
from minnlp.internals.gradients import gradient_times_input, integrated_gradients
from minnlp.internals.grid import Grid
from minnlp.internals.importance import head_importance
from minnlp.internals.lenses import Lens, decoder_lens, logit_attribution, logit_lens
from minnlp.internals.sweeps import sweep
from minnlp.internals.trace import Trace

__all__ = [
    "Edit",
    "Grid",
    "Lens",
    "Trace",
    "add",
    "align",
    "apply",
    "decoder_lens",
    "gradient_times_input",
    "head_importance",
    "integrated_gradients",
    "logit_attribution",
    "logit_lens",
    "mean",
    "patch",
    "sweep",
    "zero",
]
