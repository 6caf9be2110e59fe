"""Small dense matrices, for kernels. Numba's own linear algebra loads SciPy's LAPACK, and is slow to compile."""

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel


@kernel
def transposed(a: Array) -> Array:
    result = np.empty((a.shape[1], a.shape[0]))
    for row in range(a.shape[0]):
        for column in range(a.shape[1]):
            result[column, row] = a[row, column]
    return result


@kernel
def product(a: Array, b: Array) -> Array:
    """a @ b. Zeros in `a` cost nothing."""
    result = np.zeros((a.shape[0], b.shape[1]))
    for row in range(a.shape[0]):
        for inner in range(a.shape[1]):
            factor = a[row, inner]
            if factor != 0.0:
                for column in range(b.shape[1]):
                    result[row, column] += factor * b[inner, column]
    return result
