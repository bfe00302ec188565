"""Finds the columns that earlier ones already span."""

import numpy as np

from fastlin.data.matrices import Array

# A combination of columns of unit length vanishes if its squared length is no more than this times
# that of its coefficients: some hundred times the rounding of a Gram matrix.
VANISHING = 1e-13


def dependencies(gram: Array) -> tuple[Array, Array]:
    """Which columns are combinations of earlier ones; and for each of them a line v with Av = 0,
    which is 1 for that column and 0 for the other such columns.

    Gram–Schmidt in the inner product of `gram` = AᵀA, by halves so that it is matrix products.
    """
    lengths = np.sqrt(gram.diagonal())
    lengths[lengths == 0] = 1
    vectors, images = np.eye(len(gram)), gram / lengths / lengths[:, None]
    inverse_squares = np.zeros(len(gram))  # of the orthogonal vectors; 0 if one vanishes

    def orthogonalise(start: int, stop: int) -> None:
        if stop - start == 1:
            square = vectors[start] @ images[start]
            if square > VANISHING * (vectors[start] @ vectors[start]):
                inverse_squares[start] = 1 / square
            return
        middle = (start + stop) // 2
        orthogonalise(start, middle)
        done, rest = slice(start, middle), slice(middle, stop)
        shares = images[rest, :middle] @ vectors[done, :middle].T * inverse_squares[done]
        vectors[rest, :middle] -= shares @ vectors[done, :middle]
        images[rest] -= shares @ images[done]
        orthogonalise(middle, stop)

    orthogonalise(0, len(gram))
    dependent = inverse_squares == 0
    return dependent, vectors[dependent] * lengths[dependent, None] / lengths
