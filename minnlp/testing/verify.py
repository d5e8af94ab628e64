"""Compares minnlp's observation of a model with transformers'."""

from typing import NamedTuple

from torch import Tensor

from minnlp.testing.observation import Observation

TOLERANCE = 1e-4  # of the largest number in the layer; float32 rounding gives about 1e-6


class Check(NamedTuple):
    name: str
    passed: bool
    finding: str


def compare(ours: Observation, reference: Observation) -> list[Check]:
    return [check(name, ours.get(name), reference.get(name)) for name in ours | reference]


def check(name: str, ours: Tensor | None, reference: Tensor | None) -> Check:
    if ours is None or reference is None or ours.shape != reference.shape:
        return Check(name, False, "another shape or length")
    if not reference.is_floating_point():
        equal = int((ours == reference).all(1).sum())
        return Check(name, equal == len(ours), f"{equal} of {len(ours)} prompts equal")
    difference, size = float((ours - reference).abs().max()), float(reference.abs().max())
    return Check(
        name,
        difference <= TOLERANCE * size,
        f"largest difference {difference:.1e} in values up to {size:,.1f}",
    )
