"""See and change everything inside T5, while it decodes. `t5.trace` and `t5.edit` are the ways in."""

from minnlp.internals.alignment import align
from minnlp.internals.circuits import ov_matrix, qk_matrix
from minnlp.internals.corpus import Activations, TopExample, activations, top_examples
from minnlp.internals.edits import Edit, add, apply, mean, zero
from minnlp.internals.experiments import measure, metric_gradients
from minnlp.internals.gradients import gradient_times_input, integrated_gradients
from minnlp.internals.grid import Grid
from minnlp.internals.importance import head_importance
from minnlp.internals.lenses import Lens, decoder_lens, logit_attribution, logit_lens
from minnlp.internals.metrics import Metric, kl_divergence, log_probability, logit_diff
from minnlp.internals.patching import patch
from minnlp.internals.probes import linear_probe
from minnlp.internals.sweeps import sweep
from minnlp.internals.trace import Trace

__all__ = [
    "Activations",
    "Edit",
    "Grid",
    "Lens",
    "Metric",
    "TopExample",
    "Trace",
    "activations",
    "add",
    "align",
    "apply",
    "decoder_lens",
    "gradient_times_input",
    "head_importance",
    "integrated_gradients",
    "kl_divergence",
    "linear_probe",
    "log_probability",
    "logit_attribution",
    "logit_diff",
    "logit_lens",
    "mean",
    "measure",
    "metric_gradients",
    "ov_matrix",
    "patch",
    "qk_matrix",
    "sweep",
    "top_examples",
    "zero",
]
