"""Record from transformers the outputs that `minnlp verify` checks against."""

import transformers
from safetensors.torch import save

from minnlp.data.files import atomic_path
from minnlp.t5.hub import find_model
from minnlp.testing.reference import RECORDED, observe_transformers

for name in ("t5-small", "flan-t5-small"):
    observed = observe_transformers(find_model(name))
    with atomic_path(RECORDED / f"{name}.safetensors") as scratch:
        scratch.write_bytes(save(observed, {"version": "1", "transformers": transformers.__version__}))
