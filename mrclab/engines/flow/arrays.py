"""Names for numpy's types, and the one way in which sparse matrices are made."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Matrix = Any  # scipy's csr_array, which has no types

NONE: Ints = np.zeros(0, np.int64)


def matrix(rows: Ints, columns: Ints, shape: tuple[int, int], values: Floats | float = 1.0) -> Matrix:
    """Values at the same place are added."""
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.broadcast_to(np.float64(values), rows.shape), places), shape=shape)


def signatures(length: int) -> Floats:
    """Two rows have the same product with this only if they are the same."""
    return np.random.default_rng(0).uniform(1, 2, length)


def classes(*keys: Ints) -> list[Ints]:
    """The indexes at which all the keys are the same, class by class."""
    order = np.lexsort(keys)
    starts = np.zeros(len(order), bool)
    for key in keys:
        starts[1:] |= np.diff(key[order]) != 0
    return np.split(order, np.flatnonzero(starts)) if len(order) else []
