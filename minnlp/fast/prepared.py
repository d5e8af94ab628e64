"""A model's weights in the forms that the fast kernels read, and the copies of the model that use them."""

from functools import cached_property

import torch
from torch import Tensor, nn

from minnlp.fast.graphs import Graphs
from minnlp.fast.head import FastHead
from minnlp.fast.precision import choose_product
from minnlp.fast.swapping import for_hooks, for_inference
from minnlp.t5.model import T5


class Prepared:
    """It is right only while the model's weights stay as they are. Each copy is built on first use."""

    @torch.inference_mode(False)  # what is prepared outlives the caller's mode
    @torch.no_grad()
    def __init__(self, model: T5, precision: str, pack: bool) -> None:
        """Without `pack`, the weights are read in place."""
        self.model, self.pack, self.is_lossy = model, pack, precision != "fp32"
        self.products = {
            path: choose_product(model.config, precision, pack, path, weight)
            for path, weight in linear_weights(model).items()
        }
        self.head = FastHead(
            model.head.weight, self.products["head"], may_shortlist=pack, is_lossy=self.is_lossy
        )

    @cached_property
    def optimised(self) -> T5:
        return for_inference(self.model, self.products)

    @cached_property
    def hooked(self) -> T5:
        return for_hooks(self.model, self.products)

    @cached_property
    def graphs(self) -> Graphs:
        return Graphs(self.optimised)


def linear_weights(model: T5) -> dict[str, Tensor]:
    return {path: module.weight for path, module in model.named_modules() if isinstance(module, nn.Linear)}
