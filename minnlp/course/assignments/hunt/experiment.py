"""Traces your model and a sound one, with the same weights and input.  python -i experiment.py"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from checks import model_and_inputs
from safetensors import safe_open
from torch import Tensor

from minnlp.course.checker.case import Case
from minnlp.internals.hooking import hooking
from minnlp.internals.names import all_names
from minnlp.t5.model import T5


@torch.no_grad()
def traced(seed: str) -> tuple[T5, dict[str, Tensor]]:
    """The model, and each value that it computes, in the order of computing."""
    model, inputs = model_and_inputs(Case(seed, 0), gated=True)
    values: dict[str, Tensor] = {}

    def keep(name: str, x: Tensor, start: int) -> Tensor:
        values[name] = x.clone()
        return x

    hooks: dict[str, Callable] = {name: partial(keep, name) for name in all_names(model.config)}
    with hooking(model, hooks):
        model(*inputs)
    return model, values


if __name__ == "__main__":
    with safe_open(Path(__file__).with_name("reference.safetensors"), "pt") as file:
        model, mine = traced(file.metadata()["seed"])
        reference = {name: file.get_tensor(name) for name in mine}
    print(f"`mine` and `reference` hold {len(mine)} values each, from {next(iter(mine))} to logits.")
    print("The logits differ by up to", (mine["logits"] - reference["logits"]).abs().max().item())
