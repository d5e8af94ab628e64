"""From summed gradients to new weights in two passes over the parameters: the norm, then the update."""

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


class Updater:
    def __init__(self, task: Task, settings: TrainingSettings) -> None:
        self.clip = settings.clip
        self.fused = settings.optimizer != "adamax" and not task.sparse_gradients
        options: dict[str, object] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        if settings.optimizer != "sgd":
            options["betas"] = settings.betas
        if self.fused:
            options["fused"] = True
        self.optimizer = OPTIMIZERS[settings.optimizer](
            task.parameter_groups(settings.learning_rate), **options
        )
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]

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
        if self.fused:  # the kernel divides as it reads, through the hook that torch's GradScaler uses
            self.optimizer.grad_scale = torch.tensor(divisor, dtype=torch.float32)
        else:
            for gradient in self._gradients():
                gradient.div_(divisor)
        for group, peak_rate in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak_rate * rate
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=True)  # dropping the gradients is free; zeroing them is a pass

    def _gradients(self) -> list[Tensor]:
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        return [gradient._values() if gradient.is_sparse else gradient for gradient in gradients]
