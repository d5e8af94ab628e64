"""From summed gradients to new weights: average, clip, and let torch's optimiser step."""

from typing import Any

import torch
from torch import Tensor

from minnlp.training.settings import TrainingSettings
from minnlp.training.task import Task

OPTIMIZERS = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "adamax": torch.optim.Adamax,
    "sgd": torch.optim.SGD,
}
LARGE_GROUP = 2**22  # elements; updating so many takes a GPU longer than launching the kernels does


class Updater:
    def __init__(self, task: Task, settings: TrainingSettings) -> None:
        self.clip = settings.clip
        options: dict[str, object] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        if settings.optimizer != "sgd":
            options["betas"] = settings.betas
        if settings.optimizer != "adamax" and not task.sparse_gradients:
            options["fused"] = True
        groups = task.parameter_groups(settings.learning_rate)
        self.optimizer = OPTIMIZERS[settings.optimizer](groups, **options)
        self.weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        if not self.weights[0].is_cpu:
            merge_small_groups(self.optimizer)
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]

    def gradient_norm(self) -> float:
        """The norm of the summed gradient. It is finite only if every element is."""
        if self.clip:  # a sparse gradient may list a row twice, which matters only to an exact norm
            for weight in self.weights:
                if weight.grad is not None and weight.grad.is_sparse:
                    weight.grad = weight.grad.coalesce()
        return float(torch.nn.utils.get_total_norm(self._gradients()))

    def step(self, count: float, norm: float, rate: float) -> None:
        """Update with the mean gradient, clipped. Averaging and clipping make one division."""
        divisor = max(count, norm / self.clip) if self.clip else count
        torch._foreach_div_(self._gradients(), divisor)
        for group, peak_rate in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak_rate * rate
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=True)  # dropping the gradients is free; zeroing them is a pass

    def _gradients(self) -> list[Tensor]:
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        return [gradient._values() if gradient.is_sparse else gradient for gradient in gradients]


def merge_small_groups(optimizer: torch.optim.Optimizer) -> None:
    """Each parameter group launches kernels of its own, and a GPU idles between a hundred small ones.

    An update is proportional to its learning rate. So small groups that differ only in that rate take one
    step together at the highest, and each weight keeps its own share of the step.
    """
    defaults, groups = optimizer.defaults, optimizer.param_groups

    def can_merge(group: dict[str, Any]) -> bool:
        is_small = sum(weight.numel() for weight in group["params"]) < LARGE_GROUP
        return is_small and all(group[name] == defaults[name] for name in defaults.keys() - {"lr"})

    rates = {weight: group["lr"] for group in filter(can_merge, groups) for weight in group["params"]}
    if len(set(rates.values())) < 2:
        return
    weights, highest = list(rates), max(rates.values())
    shares = [rate / highest for rate in rates.values()]
    optimizer.param_groups = [group for group in groups if not can_merge(group)]
    optimizer.add_param_group({"params": weights, "lr": highest})
    before: list[Tensor] = []

    @torch.no_grad()
    def copy_weights(*_: object) -> None:
        before[:] = map(torch.empty_like, weights)
        torch._foreach_copy_(before, weights)

    @torch.no_grad()
    def shorten_steps(*_: object) -> None:
        torch._foreach_lerp_(before, weights, shares)  # before + share × (after - before)
        torch._foreach_copy_(weights, before)
        before.clear()

    optimizer.register_step_pre_hook(copy_weights)
    optimizer.register_step_post_hook(shorten_steps)
