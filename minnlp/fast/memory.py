"""Arrays for tables that are read at random."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

HUGE_PAGE = 2**21
CACHE_LINE = 64


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray:
    """numpy asks the system for huge pages, as torch does not, but starts its arrays in mid-page.

    Pages that are never touched cost nothing.
    """
    size = np.dtype(dtype).itemsize * math.prod(shape)
    step = HUGE_PAGE if size >= HUGE_PAGE else CACHE_LINE
    raw = np.zeros(size + step, dtype=np.uint8)
    start = -raw.ctypes.data % step
    return raw[start : start + size].view(dtype).reshape(shape)
