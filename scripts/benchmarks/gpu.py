"""Decoding and fine-tuning beside transformers, on a CUDA GPU."""

from functools import partial

import decoding
import finetuning

add_arguments = decoding.add_arguments
Row = partial(decoding.Row, systems=("minnlp", "transformers"), device="cuda")
ROWS = {
    "greedy": Row(),
    "beams": Row(beams=4),
    "single": Row(every=50, one_by_one=True),
    **finetuning.ROWS,  # both programs train on the GPU if there is one
}
