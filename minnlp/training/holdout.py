"""Choosing validation examples, for data that comes without any."""

import numpy as np

CAN_SPARE_ONE = 5  # examples; a smaller class needs all of its own for training


def held_out(groups: np.ndarray, share: float, most: int | None, seed: int, least: int = 0) -> np.ndarray:
    """A mask over the examples: the same share of each group, rounded down so that it keeps one to train on.

    `groups` has a number for each example, such as its class. The share is lowered to give `most` examples
    in all. Then, unless the share is 0, each group that can spare an example gives at least `least`.
    """
    share = min(share, (most or len(groups)) / len(groups))
    random = np.random.default_rng(seed)
    is_held = np.zeros(len(groups), bool)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        count = int(share * len(members))
        if share and len(members) >= CAN_SPARE_ONE:
            count = max(count, least)
        is_held[random.permutation(members)[:count]] = True
    return is_held
