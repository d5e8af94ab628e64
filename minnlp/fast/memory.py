"""Arrays for tables that are read at random."""

import math

import numpy as np
from numpy.typing import NDArray

HUGE_PAGE = 2**21
CACHE_LINE = 64


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    """numpy asks the system for huge pages, as torch does not, but starts its arrays in mid-page.

    Pages that are never touched cost nothing.
    """
    size = 4 * math.prod(shape)
    step = HUGE_PAGE if size >= HUGE_PAGE else CACHE_LINE
    raw = np.zeros(size + step, dtype=np.uint8)
    start = -raw.ctypes.data % step
    return raw[start : start + size].view(np.float32).reshape(shape)
