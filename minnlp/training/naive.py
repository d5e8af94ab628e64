"""A training loop at its plainest. The real trainer is tested against it.

Run it with `python -m minnlp.training.naive`.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Batch = tuple[Tensor, Tensor]  # inputs, and the right class for each


def naive_train(
    model: nn.Module, batches: Sequence[Batch], accumulate: int, learning_rate: float, clip: float
) -> list[float]:
    """One pass over the batches, with an update after every `accumulate`. Returns each step's mean loss."""
    weights = list(model.parameters())
    optimizer = torch.optim.AdamW(weights, lr=learning_rate, weight_decay=0)
    steps = [batches[start : start + accumulate] for start in range(0, len(batches), accumulate)]
    losses = []
    model.train()
    for number, step in enumerate(steps):
        # Accumulation: each backward pass adds to the gradients, so they end as those of one large batch.
        optimizer.zero_grad()
        count = sum(len(targets) for _, targets in step)
        losses.append(0.0)
        for inputs, targets in step:
            loss = F.cross_entropy(model(inputs), targets, reduction="sum") / count
            loss.backward()
            losses[-1] += loss.item()

        # Clipping: a gradient that is too long is shortened, and keeps its direction.
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
        if norm > clip:
            for gradient in gradients:
                gradient *= clip / norm

        optimizer.param_groups[0]["lr"] = learning_rate * (1 - number / len(steps))  # linear decay
        optimizer.step()
    return losses


if __name__ == "__main__":
    torch.manual_seed(0)
    points = torch.randn(400, 8, 2)  # 400 batches of 8 points in the plane
    inside_circle = (points.norm(dim=2) < 1).long()
    network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2))
    data = list(zip(points, inside_circle, strict=True))
    history = naive_train(network, data, accumulate=4, learning_rate=0.05, clip=1.0)
    for step in (0, 10, 30, 99):
        print(f"step {step:2}: loss {history[step]:.2f}")
