"""Naive Bayes's weights, as a place for gradient descent to start.

Descent learns little about a feature that it sees only a few times, and most features are of that kind.
Counting does well by them, and leaves descent to correct what counting gets wrong about the common ones.
"""

from collections.abc import Sequence

import numpy as np

from minnlp.classification.bags import Bag, Bags

SMOOTHING = 0.1
TRUST = 0.5  # features are far from independent, so naive Bayes is too sure of itself
DOCUMENTS_AT_ONCE = 4096


def bayes_weights(bags: Sequence[Bag], targets: np.ndarray, features: int, classes: int) -> np.ndarray:
    """[features, classes]: log P(feature | class), less its mean over the classes."""
    mass = np.zeros((features, classes), np.float32)
    for start in range(0, len(bags), DOCUMENTS_AT_ONCE):
        part = slice(start, start + DOCUMENTS_AT_ONCE)
        ids, values, offsets = Bags.stack(bags[part])
        np.add.at(mass.ravel(), ids * classes + targets[part].repeat(np.diff(offsets)), values)
    # Classes are scaled to one size before smoothing, which would otherwise drown the small ones.
    sizes = mass.sum(axis=0, dtype=np.float64) + SMOOTHING
    mass *= (sizes.mean() / sizes).astype(np.float32)
    weights = np.log(mass + SMOOTHING, out=mass)
    weights -= weights.mean(axis=1, keepdims=True)
    weights *= TRUST
    return weights


def feature_rates(weights: np.ndarray) -> np.ndarray:
    """[features, 1], averaging 1: the better a feature separates the classes, the faster it learns."""
    rates = np.sqrt(np.ptp(weights, axis=1, keepdims=True) + SMOOTHING)
    return rates / rates.mean()
