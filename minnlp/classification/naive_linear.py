"""Two ways to find the weights of a linear classifier, whose logits are `counts @ weights + bias`.

Naive Bayes counts: its weights are the log-likelihoods, and its bias is the log-prior. Logistic regression
follows the gradient of the cross-entropy. `counts` is [texts, features], and `targets` is [texts].
Run it with `python -m minnlp.classification.naive_linear`.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def log_prior(targets: Tensor, classes: int) -> Tensor:
    """log P(class), the share of the texts that have it: [classes]."""
    return torch.log(torch.bincount(targets, minlength=classes) / len(targets))


def log_likelihoods(counts: Tensor, targets: Tensor, classes: int, smoothing: float = 1.0) -> Tensor:
    """log P(word | class): [features, classes]. With smoothing, no unseen word rules a class out."""
    in_class = counts.T @ F.one_hot(targets, classes).float() + smoothing
    return torch.log(in_class / in_class.sum(dim=0))


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean over the texts of −log P(true class), for logits [texts, classes]."""
    of_true_class = logits[torch.arange(len(targets)), targets]
    return (torch.logsumexp(logits, dim=1) - of_true_class).mean()


def gradients(counts: Tensor, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy's gradient at the weights [features, classes], and at the bias [classes]."""
    errors = logits.softmax(dim=1) - F.one_hot(targets, logits.shape[1])  # predicted less true
    return counts.T @ errors / len(targets), errors.mean(dim=0)


def gradient_step(
    weights: Tensor, bias: Tensor, counts: Tensor, targets: Tensor, learning_rate: float
) -> tuple[Tensor, Tensor]:
    """The weights and the bias after one step downhill."""
    at_weights, at_bias = gradients(counts, counts @ weights + bias, targets)
    return weights - learning_rate * at_weights, bias - learning_rate * at_bias


if __name__ == "__main__":
    counts = torch.tensor([[2.0, 0.0], [1.0, 1.0], [0.0, 3.0]])  # of "goal" and "bank" in three texts
    targets = torch.tensor([0, 0, 1])  # sport, sport, money
    logits = counts @ log_likelihoods(counts, targets, 2) + log_prior(targets, 2)
    print(f"naive Bayes: loss {cross_entropy(logits, targets):.2f}")

    weights, bias = torch.zeros(2, 2), torch.zeros(2)
    for _ in range(100):
        weights, bias = gradient_step(weights, bias, counts, targets, 0.5)
    print(f"logistic regression: loss {cross_entropy(counts @ weights + bias, targets):.2f}")
